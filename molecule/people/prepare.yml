---
- name: Give the hosts people, with homes and checkouts
  hosts: all
  gather_facts: false
  tasks:
    - name: Start the mock internet
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab, internet, "{{ inventory_hostname }}"]
      delegate_to: localhost
      changed_when: true

    - name: Make the people and their files
      ansible.builtin.script: people.sh
      changed_when: true
