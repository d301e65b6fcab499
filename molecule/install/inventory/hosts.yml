---
all:
  hosts:
    install-12: {lab_image: fresh-12}
    install-13: {lab_image: fresh-13}
  vars:
    # The tests deploy their own agents, since what matters is a first deploy.
    sandbox_agents:
      idle: {command: ["true"]}
