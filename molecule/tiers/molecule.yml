---
ansible:
  playbooks:
    prepare: prepare.yml
    converge: converge.yml
