---
# The scenarios selinux-vm and arm64-vm link to this file.
all:
  vars:
    sandbox_root: "{{ inventory_dir }}/../../shared"
    sandbox_agents:
      coder:
        code: agent
        command: [./run.sh]
        service: true
        users: [alice]
        sign_commits: true
        files: {write: [/srv/work], workspaces: [~/src], hide: [.env]}
        network: {allow: [listed.example], publish: [8000]}
        credentials:
          MODEL_KEY: {value: real-k3y-model, upstream: "https://model.example", header: x-api-key}
        secrets: {TOKEN: s3cret}
        limits: {disk: 64M}
