---
ansible:
  playbooks:
    prepare: prepare.yml
