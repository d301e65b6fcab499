---
- name: Check the chosen names
  ansible.builtin.include_tasks: check_names.yml
  when: sandbox_only is defined

- name: Remove
  block:
    - name: Undo what was made
      aiagent.sandbox.remove:
        only: "{{ sandbox_only | default(omit) }}"
        purge: "{{ sandbox_purge | default(false) }}"
      register: sandbox_removed
  always:
    - name: Keep the results as artifacts
      ansible.builtin.set_stats:
        data:
          sandbox_remove_results: "{{ lookup('aiagent.sandbox.results', 'sandbox_removed') }}"
      run_once: true # noqa: run-once[task]
