---
- name: Verify
  block:
    - name: Test every control
      aiagent.sandbox.verify:
        only: "{{ sandbox_only | default(omit) }}"
      register: sandbox_verified

    - name: Show the proof
      ansible.builtin.debug:
        msg: "{{ sandbox_verified.summary }}"
      when: sandbox_verified.summary | length > 0
  always:
    - name: Save the results as job artifacts
      ansible.builtin.set_stats:
        data:
          sandbox_verify_results: "{{ lookup('aiagent.sandbox.results', 'sandbox_verified') }}"
      run_once: true # noqa: run-once[task]

    - name: Summarise the result on all hosts
      aiagent.sandbox.roll_call:
        registered: sandbox_verified
        verb: proved
        only: "{{ sandbox_only | default(omit) }}"
      run_once: true # noqa: run-once[task]
