---
ansible:
  playbooks:
    prepare: ../stacked-vm/prepare.yml
verifier:
  additional_files_or_dirs: [../../stacked-vm/tests/test_every_kernel.py]
scenario:
  test_sequence: [destroy, create, prepare, converge, verify, destroy]
