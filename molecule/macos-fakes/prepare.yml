---
- name: Make a fake Mac, with a person and files to protect
  hosts: all
  gather_facts: false
  tasks:
    - name: Start the mock internet, and install the fakes
      ansible.builtin.command:
        argv: "{{ [ansible_playbook_python, '-m'] + item + [inventory_hostname] }}"
      loop:
        - [tests.lab, internet]
        - [tests.lab.macs]
      delegate_to: localhost
      changed_when: true

    - name: Make the person and the files
      ansible.builtin.script: ../macos/files/prepare.sh
      changed_when: true

    - name: Start the scripted model
      ansible.builtin.include_tasks: ../macos/tasks/scripted_model.yml
      when: coding_presets is defined
