---
- name: Give the host something to protect and to reach
  hosts: all
  gather_facts: false
  tasks:
    - name: Start the mock internet
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab, internet, "{{ inventory_hostname }}"]
      delegate_to: localhost
      changed_when: true

    - name: Make the files, and reach the mock internet through QEMU
      ansible.builtin.shell: |
        set -eu
        install -d -o alice -g alice /srv/work
        echo password >/srv/work/.env
        ip route add 203.0.113.0/24 via 10.0.2.2
      changed_when: true
