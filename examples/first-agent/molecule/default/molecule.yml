---
# From the folder that holds hosts.yml: TEST_HOST=NAME molecule test
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/test-host.yml
scenario:
  test_sequence: [converge, idempotence, verify, cleanup]
