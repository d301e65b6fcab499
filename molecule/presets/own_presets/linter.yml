---
files:
  config:
    /etc/linter/settings.json: {rules: {width: 100}}
    ~/.config/linter/notes: "100% of \"$HOME\" stays text\n"
network:
  needless: ["*.telemetry.example"]
