---
- name: Give the hosts what the example company has
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: Make the developers' group and folders
      ansible.builtin.shell: |
        set -eu
        groupadd --users alice developers
        install -d -o alice -g alice /home/alice/src /home/alice/src/app /srv/builds
        # A placeholder for Claude Code, which the policy names. The presets scenario runs the real one.
        ln -s /usr/bin/true /usr/local/bin/claude
      changed_when: true
