---
- name: Check the names in sandbox_only
  ansible.builtin.include_tasks: check_names.yml
  when: sandbox_only is defined

- name: Remove
  block:
    - name: Remove the agents
      aiagent.sandbox.remove:
        only: "{{ sandbox_only | default(omit) }}"
        purge: "{{ sandbox_purge | default(false) }}"
      register: sandbox_removed
  always:
    - name: Save the results as job artifacts
      ansible.builtin.set_stats:
        data:
          sandbox_remove_results: "{{ lookup('aiagent.sandbox.results', 'sandbox_removed') }}"
      run_once: true # noqa: run-once[task]
