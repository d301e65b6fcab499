---
# Once deployed, on the host: sudo agent-sandbox run surveyor
sandbox_agents:
  surveyor:
    code: files/surveyor
    command: [python3, agent.py]
    files:
      read: [/var/lib/dpkg]
