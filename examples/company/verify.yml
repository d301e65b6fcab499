---
- name: Prove the agents
  hosts: all
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
    sandbox_root: "{{ playbook_dir }}"
  roles:
    - aiagent.sandbox.verify
