---
all:
  hosts:
    fake-mac: {lab_image: claude-code, coding_presets: [claude-code]}
