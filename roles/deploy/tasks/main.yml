---
- name: Check the names in sandbox_only
  ansible.builtin.include_tasks: check_names.yml
  when: sandbox_only is defined

- name: Deploy
  block:
    - name: Apply the policy
      aiagent.sandbox.deploy:
        only: "{{ sandbox_only | default(omit) }}"
        root: "{{ sandbox_root | default(omit) }}"
      vars:
        # Without it, Ansible writes the task's secrets to a temporary file on the host.
        ansible_pipelining: true
      register: sandbox_deployed

    - name: Show the proof of each changed agent
      ansible.builtin.debug:
        msg: "{{ sandbox_deployed.summary }}"
      when: sandbox_deployed.summary | length > 0
  always:
    - name: Save the results as job artifacts
      ansible.builtin.set_stats:
        data:
          sandbox_deploy_results: "{{ lookup('aiagent.sandbox.results', 'sandbox_deployed') }}"
      run_once: true # noqa: run-once[task]
