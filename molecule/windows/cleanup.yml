---
- name: Remove every agent
  ansible.builtin.import_playbook: aiagent.sandbox.remove
  vars:
    sandbox_only: all
    sandbox_purge: true
