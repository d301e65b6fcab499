---
ansible:
  playbooks:
    prepare: prepare.yml
verifier:
  additional_files_or_dirs:
    - ../../macos/tests/test_*.py
