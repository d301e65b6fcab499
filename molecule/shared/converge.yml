---
- name: Deploy the scenario's policy
  ansible.builtin.import_playbook: aiagent.sandbox.deploy
