---
sandbox_agents:
  typed:
    code: files/agent
    command: [sleep, infinity]
    service: true
    files:
      read: [/srv/notes]
      write: [/srv/out]
    network:
      allow: ["api.example.com:443", git.example.com, "*.docs.example"]
      host_ports: [11434]
    environment:
      RETRIES: "3"
    secrets:
      TOKEN: made-up-4711
      ACCOUNT: '{"id": "made-up"}'
    limits:
      memory: 2G
    waive: [limits.memory]
