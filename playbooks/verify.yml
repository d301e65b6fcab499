---
- name: Prove that agents are confined
  hosts: all
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
  roles:
    - aiagent.sandbox.verify
