---
ansible:
  playbooks:
    prepare: ../presets/prepare.yml
