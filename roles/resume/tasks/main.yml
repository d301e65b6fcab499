---
- name: Resume
  block:
    - name: Resume the agents and start their services
      aiagent.sandbox.resume:
        only: "{{ sandbox_only | default(omit) }}"
      register: sandbox_resumed
  always:
    - name: Save the results as job artifacts
      ansible.builtin.set_stats:
        data:
          sandbox_resume_results: "{{ lookup('aiagent.sandbox.results', 'sandbox_resumed') }}"
      run_once: true # noqa: run-once[task]

    - name: Summarise the result on all hosts
      aiagent.sandbox.roll_call:
        registered: sandbox_resumed
        verb: resumed
        only: "{{ sandbox_only | default(omit) }}"
      run_once: true # noqa: run-once[task]
