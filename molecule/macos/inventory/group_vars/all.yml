---
# The scenario macos-fakes has a link to this file.
sandbox_agents:
  worker:
    code: ../../shared/agent
    command: [python3, agent.py]
    service: true
    files:
      read: [/Users/Shared/sandbox-test/public]
      write: [/Users/Shared/sandbox-test/work]
      hide: [/Users/Shared/sandbox-test/work/conf/keys]
      config:
        ~/.worker/rules: be brief
        /etc/worker.json: {home: /sandbox/home}
      config_fallback:
        /etc/worker.json: WORKER_SETTINGS
    network:
      allow: [listed.example]
      host_ports: [8701]
      publish: [8000]
    secrets: {TOKEN: s3cret-of-the-worker}
  coder:
    users: [tester]
    files:
      workspaces: [~/src]
      personal: [~/.tools]
      instructions: [~/.claude/rules, ~/.claude/skills]
      hide: [.env]
    network: {system_trust: true, approvable: ["*.docs.invalid"]}
    credentials:
      OWN_KEY: {personal: true, upstream: "https://api.invalid"}
