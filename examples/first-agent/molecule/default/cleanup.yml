---
- name: Remove the agents and their data from the test host
  ansible.builtin.import_playbook: aiagent.sandbox.remove
  vars:
    sandbox_only: all
    sandbox_purge: true
