---
all:
  hosts:
    engines-vm: {lab_image: engines-vm}
  vars:
    sandbox_agents:
      podman: {isolation: podman, limits: {disk: 128M}}
