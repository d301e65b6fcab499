---
all:
  hosts:
    box:
      ansible_connection: local
      ansible_python_interpreter: /usr/bin/python3
  vars:
    sandbox_agents:
      shell:
        command: [bash]
        users: [vagrant]
        files:
          workspaces: [~/src]
        network:
          allow: [example.com]
        limits: {memory: 1G}
