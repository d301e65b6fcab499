---
- name: Make the fixtures
  ansible.builtin.import_playbook: fixtures.yml

- name: Give the host a person, every shipped coding agent and the scripted model
  hosts: all
  gather_facts: false
  vars:
    script: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/prepare.ps1"
  tasks:
    - name: Write the script, with the model's server in it
      ansible.builtin.command:
        argv: [python, -m, tests.lab.windows.real_host, "{{ script }}"]
      delegate_to: localhost
      changed_when: true

    - name: Run it
      ansible.builtin.script:
        cmd: "{{ script | quote }}"
      changed_when: true
