---
company_hosts: &company ["api.example.com:443", git.example.com]
small_service: &service
  code: files/agent
  service: true
  limits: {memory: 2GB}
  waive: [limits.memory]
sandbox_agents:
  typed:
    <<: *service
    command: [sleep, infinity]
    files: {read: [/srv/notes], write: [/srv/out]}
    network:
      allow: [*company, "*.docs.example"]
      host_ports: [11434]
    environment: {RETRIES: "3"}
    secrets: {TOKEN: made-up-4711, ACCOUNT: '{"id": "made-up"}'}
