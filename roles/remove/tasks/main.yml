---
- name: Undo what was made
  aiagent.sandbox.remove:
    only: "{{ sandbox_only | default(omit) }}"
    purge: "{{ sandbox_purge | default(false) }}"
  register: sandbox_removed
