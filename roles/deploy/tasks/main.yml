---
- name: Check the chosen names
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

    - name: Show the proof of what changed
      ansible.builtin.debug:
        msg: "{{ sandbox_deployed.summary }}"
      when: sandbox_deployed.summary | length > 0
  always:
    - name: Keep the results as artifacts
      ansible.builtin.set_stats:
        data:
          sandbox_deploy_results: "{{ lookup('aiagent.sandbox.results', 'sandbox_deployed') }}"
      run_once: true # noqa: run-once[task]
