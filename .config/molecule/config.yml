---
# Shared by every scenario. A scenario adds its hosts in inventory/ and its tests in tests/.
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/molecule/shared/inventory
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory
  env:
    ANSIBLE_COLLECTIONS_PATH: ${SANDBOX_COLLECTIONS}
  playbooks:
    create: ../shared/create.yml
    prepare: ../shared/prepare.yml
    converge: ../shared/converge.yml
    destroy: ../shared/destroy.yml
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
verifier:
  name: testinfra
  options:
    ansible-inventory: ${MOLECULE_SCENARIO_DIRECTORY}/inventory
    ssh-config: /var/tmp/aiagent-sandbox-lab/ssh_config
    durations: "3"
