---
# The scenario wine deploys this too.
sandbox_root: "{{ inventory_dir }}/../../windows"
sandbox_agents: &boundary_agents
  plain:
    code: agent
    command: [python, agent.py]
    service: true
    waive: [files.read]
    files:
      read: ['C:\fixtures\shown']
      write: ['C:\fixtures\work']
      hide: ['C:\fixtures\work\keys\id']
    network:
      allow: ["listed.example:80", "203.0.113.130:5432"]
    credentials:
      MODEL_KEY: {value: real-k3y-model, upstream: "https://model.example", header: x-api-key, url_variable: MODEL_URL}
    secrets: {TOKEN: real-s3cret}
    limits: {memory: 512M, cpu: 100%, tasks: 32}
  contained:
    isolation: appcontainer
    command: [python]
    users: [alice]
    files:
      read: ['C:\fixtures\shown']
      write: ['C:\fixtures\work']
      hide: ['C:\fixtures\work\keys\id', .env]
      workspaces: [~/src]
      personal: [~/notes.txt]
      instructions: [~/.tool/rules, ~/.tool/skills]
    network: {approvable: ["*.docs.example:80"]}
    credentials:
      OWN_KEY: {personal: true, value: the-teams-k3y, upstream: "https://model.example", url_variable: OWN_URL}
boundary_agents: *boundary_agents
