---
ansible:
  playbooks:
    prepare: ../tiers/prepare.yml
    converge: ../tiers/converge.yml
verifier:
  additional_files_or_dirs: [../../tiers/tests/test_every_tier.py, ../../engines/tests/test_crashes.py]
