---
# The slower half of the fleet scenario. It has the same hosts, so the two cannot run at once.
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/examples/company/hosts.yml
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/molecule/shared/inventory
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/molecule/fleet/inventory
        - --vault-password-file=${MOLECULE_PROJECT_DIRECTORY}/molecule/fleet/vault-password
        - --limit=!laptops
  playbooks:
    prepare: ../fleet/prepare.yml
scenario:
  test_sequence: [destroy, create, prepare, converge, verify, destroy]
