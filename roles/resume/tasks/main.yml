---
- name: Resume
  block:
    - name: Lift the stop and start the services
      aiagent.sandbox.resume:
        only: "{{ sandbox_only | default(omit) }}"
      register: sandbox_resumed
  always:
    - name: Keep the results as artifacts
      ansible.builtin.set_stats:
        data:
          sandbox_resume_results: "{{ lookup('aiagent.sandbox.results', 'sandbox_resumed') }}"
      run_once: true # noqa: run-once[task]

    - name: Account for every host
      aiagent.sandbox.roll_call:
        registered: sandbox_resumed
        verb: resumed
        only: "{{ sandbox_only | default(omit) }}"
      run_once: true # noqa: run-once[task]
