---
- name: Make sure that this is a Mac to throw away
  hosts: all
  gather_facts: false
  tasks:
    - name: Refuse any other machine
      ansible.builtin.assert:
        that:
          - lookup('ansible.builtin.pipe', 'uname') == 'Darwin'
          - lookup('ansible.builtin.env', 'SANDBOX_DISPOSABLE_MAC') == 'yes'
        fail_msg: This scenario changes the machine that it runs on.
          Run it on a Mac to throw away, with SANDBOX_DISPOSABLE_MAC=yes.
