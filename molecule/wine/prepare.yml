---
- name: Make the host pass for Windows
  hosts: all
  gather_facts: false
  tasks:
    - name: Install the fakes, and give it a mock internet
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab.windows.host, "{{ inventory_hostname }}"]
      delegate_to: localhost
      vars:
        ansible_shell_type: sh
      changed_when: true

- name: Prepare it as a real one
  ansible.builtin.import_playbook: ../windows/fixtures.yml
