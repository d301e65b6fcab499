---
# One task, since each takes long on an emulated host.
- name: Give the host a developer, and something to reach
  hosts: all
  gather_facts: false
  tasks:
    - name: Start the mock internet
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab, internet, "{{ inventory_hostname }}"]
      delegate_to: localhost
      changed_when: true

    - name: Make the checkout, the files and the route through QEMU
      ansible.builtin.raw: |
        {{ lookup('ansible.builtin.file', '../shared/developer.sh') }}
        mkdir /srv/work /srv/open
        echo content | tee /srv/work/file >/srv/open/file
        chown -R alice: /srv/work
        ip route add 203.0.113.0/24 via 10.0.2.2
        # The guest's clock starts late, and the mock's certificates are made at the first request.
        date -s '+10 seconds'
      changed_when: true
