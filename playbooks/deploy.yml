---
# In batches, the role alone would find a mistyped name only after the first hosts had changed.
- name: Check the names in sandbox_only before a rollout in batches
  hosts: "{{ 'all' if sandbox_serial is defined and sandbox_only is defined else '!all' }}"
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
  tasks:
    - name: Check the names in sandbox_only
      ansible.builtin.import_role:
        name: aiagent.sandbox.deploy
        tasks_from: check_names

- name: Confine agents and prove it
  hosts: all
  serial: "{{ sandbox_serial | default('100%') }}"
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
  roles:
    - aiagent.sandbox.deploy
