---
all:
  hosts:
    tiers: {lab_image: tiers}
  vars:
    sandbox_agents:
      native:
      chroot: {isolation: chroot}
      nspawn: {isolation: nspawn}
