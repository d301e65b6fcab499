---
- name: Check the machine
  ansible.builtin.import_playbook: guard.yml

- name: Give the Mac a person and files to protect
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: Make the person and the files
      ansible.builtin.script: files/prepare.sh
      changed_when: true
