---
- name: Report on the agents
  hosts: all
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
    sandbox_root: "{{ playbook_dir }}"
    sandbox_report_dir: "{{ playbook_dir }}/sandbox-report"
  roles:
    - aiagent.sandbox.report
  post_tasks:
    - name: Copy the report to a host, because AWX deletes a job's files
      ansible.builtin.copy:
        src: "{{ sandbox_report_dir }}/report.html"
        dest: /root/agent-report.html
        mode: "0600"
      when: inventory_hostname in groups.build_servers
