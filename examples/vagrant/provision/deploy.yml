---
- name: Deploy the box's policy
  ansible.builtin.import_playbook: aiagent.sandbox.deploy
