---
- name: Stop agents until they are resumed
  hosts: all
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
  roles:
    - aiagent.sandbox.stop
