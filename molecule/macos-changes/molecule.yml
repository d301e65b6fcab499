---
ansible:
  playbooks:
    prepare: ../macos-fakes/prepare.yml
