---
# Every host stays in the play, so that the table is shown even if none answers.
- name: Look at each host # noqa: ignore-errors
  aiagent.sandbox.preflight:
  register: sandbox_preflight
  ignore_errors: true
  ignore_unreachable: true

- name: Make the table
  aiagent.sandbox.preflight_summary:
    registered: sandbox_preflight
  register: sandbox_preflight_summary
  run_once: true # noqa: run-once[task]

- name: Save the results as job artifacts
  ansible.builtin.set_stats:
    data:
      sandbox_preflight_passed: "{{ sandbox_preflight_summary.passed }}"
      sandbox_preflight_results: "{{ sandbox_preflight_summary.results_by_host }}"
    aggregate: false
  when: sandbox_preflight_summary is not skipped
  run_once: true # noqa: run-once[task]

- name: Show the table
  ansible.builtin.debug:
    msg: "{{ sandbox_preflight_summary.summary }}"
  failed_when: sandbox_preflight_strict | default(false) | bool and not sandbox_preflight_summary.passed
  when: sandbox_preflight_summary is not skipped
  run_once: true # noqa: run-once[task]
