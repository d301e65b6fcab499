---
# The scenario macos-fakes has a link to this file. Without coding_presets, it has every agent that a Mac can run.
real_machines: "{{ ansible_playbook_python }} -m tests.lab.real_machines"
coding_policies: "{{ real_machines }} policies macos tester {{ coding_presets | default([]) | join(' ') }}"
sandbox_agents_coding: "{{ lookup('ansible.builtin.pipe', coding_policies) | from_json }}"
