---
- name: Stop the agents
  hosts: all
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
  roles:
    - aiagent.sandbox.stop
