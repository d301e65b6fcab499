---
- name: Give the hosts something to reach
  hosts: all
  gather_facts: false
  tasks:
    - name: Start the mock internet
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab, internet, "{{ inventory_hostname }}"]
      delegate_to: localhost
      changed_when: true

    - name: Install the client where it can be seen inside and outside the sandbox
      ansible.builtin.copy:
        src: client
        dest: /usr/local/lib/
        mode: "0644"
        directory_mode: "0755"
