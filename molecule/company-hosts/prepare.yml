---
- name: Set the hosts up as a company would
  hosts: all
  gather_facts: false
  tasks:
    - name: Start the mock internet
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab, internet, "{{ inventory_hostname }}"]
      delegate_to: localhost
      changed_when: true

    - name: Start the directory, and join it
      ansible.builtin.script: directory.sh
      when: lab_image == "oldest"
      changed_when: true

    - name: Make a local person, and harden the mounts
      ansible.builtin.script: harden.sh
      changed_when: true
