---
- name: List the agents that each host has or should have
  aiagent.sandbox.find_agents:
    only: "{{ sandbox_only }}"
  register: sandbox_found

- name: Fail if no host has one of the named agents
  aiagent.sandbox.roll_call:
    registered: sandbox_found
    only: "{{ sandbox_only }}"
  run_once: true # noqa: run-once[task]
