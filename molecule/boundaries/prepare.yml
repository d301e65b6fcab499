---
- name: x
  hosts: all
  gather_facts: false
  tasks: []
