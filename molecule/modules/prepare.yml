---
- name: Prepare a service to confine
  hosts: all
  gather_facts: false
  tasks:
    - name: Install the service and its files, and take useradd away
      ansible.builtin.script: files/prepare.sh
      changed_when: true
