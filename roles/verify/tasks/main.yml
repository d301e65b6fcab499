---
- name: Verify
  block:
    - name: Probe every control
      aiagent.sandbox.verify:
        only: "{{ sandbox_only | default(omit) }}"
      register: sandbox_verified

    - name: Show the proof
      ansible.builtin.debug:
        msg: "{{ sandbox_verified.summary }}"
      when: sandbox_verified.summary | length > 0
  always:
    - name: Keep the results as artifacts
      ansible.builtin.set_stats:
        data:
          sandbox_verify_results: "{{ lookup('aiagent.sandbox.results', 'sandbox_verified') }}"
      run_once: true # noqa: run-once[task]

    - name: Account for every host
      aiagent.sandbox.roll_call:
        registered: sandbox_verified
        verb: proved
        only: "{{ sandbox_only | default(omit) }}"
      run_once: true # noqa: run-once[task]
