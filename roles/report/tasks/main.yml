---
# Every host stays in the play, so that the report is written even if none answers.
- name: Collect each agent's status and proof # noqa: ignore-errors
  aiagent.sandbox.agent_sandbox_info:
    only: "{{ sandbox_only | default(omit) }}"
    prove: "{{ sandbox_report_prove | default(true) }}"
    bare: "{{ sandbox_report_bare | default(true) }}"
    denials: true
    usage: true
    activity: true
  register: sandbox_info
  ignore_errors: true
  ignore_unreachable: true

- name: Write the report
  aiagent.sandbox.report:
    registered: sandbox_info
    only: "{{ sandbox_only | default(omit) }}"
    dest: "{{ sandbox_report_dir | default('sandbox-report') }}"
  register: sandbox_reported
  run_once: true # noqa: run-once[task]

- name: Save the results as job artifacts
  ansible.builtin.set_stats:
    data:
      sandbox_report_passed: "{{ sandbox_reported.passed }}"
      sandbox_report_results: "{{ sandbox_reported.results_by_host }}"
    aggregate: false
  when: sandbox_reported is not skipped
  run_once: true # noqa: run-once[task]

- name: Show the report's summary
  ansible.builtin.debug:
    msg: "{{ sandbox_reported.summary }}"
  failed_when: sandbox_report_strict | default(false) | bool and not sandbox_reported.passed
  when: sandbox_reported is not skipped
  run_once: true # noqa: run-once[task]
