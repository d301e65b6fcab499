---
ansible:
  playbooks:
    prepare: ../stacked-vm/prepare.yml
    side_effect: removal.yml
verifier:
  additional_files_or_dirs: [../../stacked-vm/tests/test_every_kernel.py]
scenario:
  test_sequence: [destroy, create, prepare, converge, verify, side_effect, destroy]
