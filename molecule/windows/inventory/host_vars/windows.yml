---
# A real host also gets every shipped coding agent. prepare.yml installs them.
coding_agents: "{{ lookup('pipe', 'python -m tests.lab.real_machines policies alice') | from_json }}"
sandbox_agents: "{{ boundary_agents | combine(coding_agents) }}"
sandbox_defaults:
  waive: [files.read, files.config]
  path: ['C:\Program Files\coding-agents']
