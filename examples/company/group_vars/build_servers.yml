---
sandbox_agents_build:
  triage:
    code: files/triage
    command: [python3, agent.py, /srv/builds]
    service: true
    presets: [anthropic-api]
    files:
      read: [/srv/builds]
    environment:
      MODEL: claude-sonnet-4-5
    credentials:
      ANTHROPIC_API_KEY: "{{ anthropic_key }}"
    limits: {memory: 1G, cpu: 100%, tasks: 128}
