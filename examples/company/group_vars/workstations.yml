---
# A developer runs: cd ~/src/app && agent-sandbox run claude
sandbox_agents_workstations:
  claude:
    presets: [claude-code, github]
    users: ["%developers"]
    files:
      workspaces: [~/src]
    network:
      allow: ["*.corp.example"]
    credentials:
      ANTHROPIC_API_KEY: "{{ anthropic_key }}"
      GITHUB_TOKEN: "{{ github_token }}"
    limits: {memory: 8G}
