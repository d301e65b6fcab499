---
all:
  hosts:
    engines: {lab_image: engines}
  vars:
    sandbox_agents:
      chroot: {isolation: chroot}
      nspawn: {isolation: nspawn}
      docker: {isolation: docker}
      podman: {isolation: podman}
