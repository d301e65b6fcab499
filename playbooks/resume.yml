---
- name: Let stopped agents run again
  hosts: all
  serial: "{{ sandbox_serial | default('100%') }}"
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
  roles:
    - aiagent.sandbox.resume
