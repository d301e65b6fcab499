---
sandbox_defaults:
sandbox_agents_of_nobody:
sandbox_agents:
  typed:
    code: ./files/agent/
    command: sleep infinity
    service: "Yes"
    state: Present
    users:
    files:
      read: /srv/notes/
      write:
        - /srv//out/
      hide:
    network:
      allow:
        - https://API.example.com/
        - Git.Example.COM.
        - "*.docs.example"
      host_ports: "11434"
    environment: {RETRIES: 3}
    secrets: {TOKEN: made-up-4711, ACCOUNT: '{"id": "made-up"}'}
    limits: {memory: 2 GiB}
    waive: limits.memory
