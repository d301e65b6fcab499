---
# Once deployed, on the host: cd ~/src/app && agent-sandbox run claude
sandbox_agents:
  claude:
    presets: [claude-code]
    install: {version: 2.1.358}
    users: [alice]
    files: {workspaces: [~/src]}
