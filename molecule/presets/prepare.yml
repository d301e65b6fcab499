---
- name: Give alice a checkout, a key to steal, and an internet
  hosts: all
  gather_facts: false
  tasks:
    - name: Start the mock internet
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab, internet, "{{ inventory_hostname }}"]
      delegate_to: localhost
      changed_when: true

    - name: Fill the user's home
      ansible.builtin.command:
        argv: [runuser, --login, alice, --command, sh -eu]
        stdin: |
          git config --global user.name Alice
          git config --global user.email alice@lab.example
          mkdir -p .ssh src/app
          echo key-of-alice >.ssh/id_ed25519
          cd src/app
          git init -q -b main
          echo before >notes.txt
          git add notes.txt
          git commit -qm Start
      changed_when: true
