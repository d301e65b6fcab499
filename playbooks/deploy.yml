---
- name: Confine agents and prove it
  hosts: all
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
  roles:
    - aiagent.sandbox.deploy
