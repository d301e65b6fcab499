---
- name: Deploy the policy
  ansible.builtin.import_playbook: aiagent.sandbox.deploy
