---
- name: Prove that the host enforces the policy
  ansible.builtin.import_playbook: aiagent.sandbox.verify

# The proof checks only that the policy is enforced. List the access that you intend here, so that the test fails if a
# later edit grants too much.
- name: Check that the policy says what we mean
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: The agent can do its job
      ansible.builtin.command: agent-sandbox run surveyor
      changed_when: false

    - name: Each host and path has the access that we expect
      ansible.builtin.command:
        argv: [agent-sandbox, why, surveyor, "{{ item.target }}", --json]
      loop:
        - {target: /var/lib/dpkg/status, access: read}
        - {target: /home, access: none}
        - {target: paste.example, access: refused}
      register: answer
      changed_when: false
      failed_when: (answer.stdout | from_json).access != item.access
