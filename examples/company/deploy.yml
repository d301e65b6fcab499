---
- name: Deploy the agents
  hosts: all
  serial: "{{ sandbox_serial | default('100%') }}"
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
    # AWX writes its inventory elsewhere.
    sandbox_root: "{{ playbook_dir }}"
  roles:
    - aiagent.sandbox.deploy
