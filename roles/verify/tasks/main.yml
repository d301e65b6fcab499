---
- name: Probe every control
  aiagent.sandbox.verify:
    only: "{{ sandbox_only | default(omit) }}"
  register: sandbox_verified

- name: Show the proof
  ansible.builtin.debug:
    msg: "{{ sandbox_verified.summary }}"
  when: sandbox_verified.summary | length > 0
