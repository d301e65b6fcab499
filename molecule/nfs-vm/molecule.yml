---
ansible:
  playbooks:
    prepare: ../bindfs/prepare.yml
verifier:
  additional_files_or_dirs: [../../bindfs/tests/test_shares.py]
scenario:
  test_sequence: [destroy, create, prepare, converge, verify, destroy]
