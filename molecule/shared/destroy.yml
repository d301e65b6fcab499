---
- name: Destroy the scenario's hosts
  hosts: all
  gather_facts: false
  tasks:
    - name: End the host and delete it
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab, down, "{{ inventory_hostname }}"]
      delegate_to: localhost
      changed_when: true
