---
# This one changes the machine that it runs on, which must be a Mac that you can throw away. See docs/macos.md.
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory
  playbooks:
    prepare: prepare.yml
    converge: converge.yml
    cleanup: cleanup.yml
scenario:
  test_sequence: [prepare, converge, idempotence, verify, cleanup]
verifier:
  options:
    sudo: true
