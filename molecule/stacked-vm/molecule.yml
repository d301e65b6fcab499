---
ansible:
  playbooks:
    prepare: prepare.yml
scenario:
  test_sequence: [destroy, create, prepare, converge, verify, destroy]
