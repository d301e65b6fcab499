---
- name: Stop
  block:
    - name: Kill the agents and refuse new starts
      aiagent.sandbox.stop:
        only: "{{ sandbox_only | default(omit) }}"
        reason: "{{ sandbox_reason | default(omit) }}"
      register: sandbox_stopped
  always:
    - name: Save the results as job artifacts
      ansible.builtin.set_stats:
        data:
          sandbox_stop_results: "{{ lookup('aiagent.sandbox.results', 'sandbox_stopped') }}"
      run_once: true # noqa: run-once[task]

    - name: Summarise the result on all hosts
      aiagent.sandbox.roll_call:
        registered: sandbox_stopped
        verb: stopped
        only: "{{ sandbox_only | default(omit) }}"
      run_once: true # noqa: run-once[task]
