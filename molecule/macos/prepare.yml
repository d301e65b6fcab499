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

    - name: List the coding agents' packages
      ansible.builtin.set_fact:
        "{{ item }}_packages": "{{ query('ansible.builtin.lines', real_machines ~ ' ' ~ item ~ ' macos') }}"
      loop: [npm, pip]

    - name: Install the coding agents
      ansible.builtin.script:
        cmd: files/install-agents.sh {{ npm_packages | join(' ') | quote }} {{ pip_packages | join(' ') | quote }}
      changed_when: true

    - name: Start the scripted model
      ansible.builtin.import_tasks: tasks/scripted_model.yml
