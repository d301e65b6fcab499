---
- name: Deploy the agents
  hosts: all
  serial: "{{ sandbox_serial | default('100%') }}"
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
    # The default is the inventory's folder, but AWX stores the inventory outside the project.
    sandbox_root: "{{ playbook_dir }}"
  roles:
    - aiagent.sandbox.deploy
