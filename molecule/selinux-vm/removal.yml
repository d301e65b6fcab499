---
# Not among the tests, since they all need the agent.
- name: Remove the agent
  ansible.builtin.import_playbook: aiagent.sandbox.remove
  vars:
    sandbox_only: [coder]

- name: Check that SELinux and fapolicyd keep nothing of it
  hosts: all
  gather_facts: false
  tasks:
    - name: List the modules and the trust files
      ansible.builtin.raw: semodule --list-modules=full && ls /etc/fapolicyd/trust.d
      register: lab_listed
      changed_when: false
      failed_when: lab_listed.rc != 0 or lab_listed.stdout is search('agent.sandbox')
