---
ansible:
  playbooks:
    prepare: prepare.yml
    cleanup: cleanup.yml
scenario:
  test_sequence: [prepare, converge, idempotence, verify, cleanup]
