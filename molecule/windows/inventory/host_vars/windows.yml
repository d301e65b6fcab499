---
# A real host also gets every shipped coding agent. prepare.yml installs them.
coding_agents: "{{ lookup('pipe', 'python -m tests.lab.real_machines policies windows alice') | from_json }}"
sandbox_agents: "{{ boundary_agents | combine(coding_agents) }}"
sandbox_agents_https:
  fetcher:
    command: [python]
    users: [alice]
    network:
      allow: [api.openai.com]
      # The scripted model's server, which answers every tunnel itself.
      upstream_proxy: "{{ coding_agents.codex.network.upstream_proxy }}"
sandbox_defaults:
  waive: [files.read, files.config]
  path: ['C:\Program Files\coding-agents']
