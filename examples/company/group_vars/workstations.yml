---
# A developer runs: cd ~/src/app && agent-sandbox run claude
sandbox_agents_workstations:
  claude:
    presets: [claude-code, github]
    install:
      # A host that sets claude_version to "" uses its own copy of Claude Code, under /usr.
      version: "{{ claude_version | default('2.1.358') or omit }}"
    users: ["%developers"]
    files:
      workspaces: [~/src]
    network:
      allow: ["*.corp.example"]
    credentials:
      ANTHROPIC_API_KEY: "{{ anthropic_key }}"
      GITHUB_TOKEN: "{{ github_token }}"
    limits: {memory: 8G}
