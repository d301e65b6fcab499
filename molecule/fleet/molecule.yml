---
# The example company, on lab hosts of the same names. Its laptop is never booted, and so is unreachable.
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/examples/company/hosts.yml
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/molecule/shared/inventory
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory
        - --vault-password-file=${MOLECULE_SCENARIO_DIRECTORY}/vault-password
        - --limit=!laptops
  playbooks:
    prepare: prepare.yml
