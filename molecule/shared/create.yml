---
- name: Create the scenario's hosts
  hosts: all
  gather_facts: false
  tasks:
    - name: Boot a fresh host
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab, up, "{{ inventory_hostname }}={{ lab_image }}"]
      delegate_to: localhost
      changed_when: true
