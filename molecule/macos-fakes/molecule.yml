---
ansible:
  playbooks:
    prepare: prepare.yml
verifier:
  directory: ${MOLECULE_PROJECT_DIRECTORY}/molecule/macos/tests
