---
- name: Check the machine
  ansible.builtin.import_playbook: guard.yml

- name: Deploy the scenario's policy
  ansible.builtin.import_playbook: aiagent.sandbox.deploy
