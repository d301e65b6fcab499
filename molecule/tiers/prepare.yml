---
- name: Give the hosts an image, a person, and something to protect and to reach
  hosts: all
  gather_facts: false
  tasks:
    - name: Start the mock internet
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab, internet, "{{ inventory_hostname }}"]
      delegate_to: localhost
      changed_when: true

    - name: Make the files
      ansible.builtin.script: files.sh
      changed_when: true
