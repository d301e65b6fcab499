---
- name: Say what each host can enforce and what it lacks
  hosts: all
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
  roles:
    - aiagent.sandbox.preflight
