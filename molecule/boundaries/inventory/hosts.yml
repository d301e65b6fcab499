---
all:
  hosts:
    boundaries-12: {lab_image: debian12}
    boundaries-13: {lab_image: debian13}
  vars:
    sandbox_agents: {a: }
