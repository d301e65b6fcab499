---
# It has no provider of its own: list one of the *-api presets with it.
command: [openclaw]
install:
  npm: openclaw
  node: ">=24.16"
environment:
  DO_NOT_TRACK: "1"
  OPENCLAW_DISABLE_BONJOUR: "1"
  OPENCLAW_NO_AUTO_UPDATE: "1"
  # It would download fd and ripgrep.
  OPENCLAW_OFFLINE: "1"
  # Its default is in /tmp, which starts empty at each run.
  NODE_COMPILE_CACHE: /sandbox/home/.cache/node
files:
  instructions: [~/.agents/skills, ~/.openclaw/skills]
network:
  # Reverse lookups.
  needless: ["*.in-addr.arpa"]
briefing:
  files:
    # It has no machine-wide instructions, and rewrites those in its workspace. The model always sees the description.
    ~/.openclaw/skills/agent-sandbox/SKILL.md: |
      ---
      name: agent-sandbox
      description: You run in a sandbox. Read this when a host, a request or a file is refused, before you try again.
      ---
      @briefing@
