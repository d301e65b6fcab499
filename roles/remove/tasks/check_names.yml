---
- name: Find the chosen agents
  aiagent.sandbox.find_agents:
    only: "{{ sandbox_only }}"
  register: sandbox_found

- name: Refuse a name that no host has
  aiagent.sandbox.roll_call:
    registered: sandbox_found
    only: "{{ sandbox_only }}"
  run_once: true # noqa: run-once[task]
