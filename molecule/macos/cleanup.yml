---
- name: Check the machine
  ansible.builtin.import_playbook: guard.yml

- name: Remove the agents, and see that nothing is left
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: Remove the agents
      aiagent.sandbox.remove:
        only: all
        purge: true

    - name: Stop the scripted model
      ansible.builtin.shell: kill "$(cat /Users/Shared/sandbox-model/server.pid)"; rm -r /Users/Shared/sandbox-model
      args:
        removes: /Users/Shared/sandbox-model/server.pid

    - name: Look for jobs, anchors' rules and ACL entries
      ansible.builtin.shell: |
        set -o pipefail
        launchctl list | grep aiagent.sandbox
        pfctl -a 'com.apple/*' -s rules 2>/dev/null | grep 'user = 6'
        ls -leR /Users/tester /Users/Shared/sandbox-test | grep '^ [0-9]*: .* allow '
        true
      register: left
      changed_when: false
      failed_when: left.stdout | length > 0
