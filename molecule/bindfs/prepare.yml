---
- name: Give the hosts people whose homes cannot be idmapped
  hosts: all
  gather_facts: false
  tasks:
    - name: Make the people and their files
      ansible.builtin.script: ../people/people.sh
      changed_when: true

    - name: Move their homes
      ansible.builtin.script: "{{ homes_script }}"
      changed_when: true
