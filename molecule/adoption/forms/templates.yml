---
# As a survey gives them: a text area, a multiple choice, a number, a password and an unanswered question.
answer_hosts: !unsafe "api.example.com:443\r\ngit.example.com\r\n*.docs.example\r\n"
answer_service: !unsafe "yes"
answer_gigabytes: 2
answer_token: !unsafe made-up-4711
answer_denied: ""
grants: {read: "{{ ['notes'] | map('regex_replace', '^', '/srv/') }}", write: "/srv/{{ 'OUT' | lower }}"}
account: '{"id": "made-up"}'
sandbox_agents: {typed: "{{ typed }}", spare: "{{ spare | default(omit) }}"}
typed:
  code: "{{ inventory_dir }}/files/agent"
  command: [sleep, infinity]
  service: "{{ answer_service }}"
  users: "{{ people | default(omit) }}"
  files: "{{ grants | combine({'hide': omit}) }}"
  network:
    allow: "{{ answer_hosts.splitlines() }}"
    deny: "{{ answer_denied }}"
    host_ports: ["{{ 11433 + 1 }}", "{{ other_port | default(omit) }}"]
  environment: {RETRIES: "{{ 1 + 2 }}"}
  secrets: {TOKEN: "{{ answer_token }}", ACCOUNT: "{{ account | trim }}"}
  limits: {memory: "{{ answer_gigabytes }}G"}
  waive: [limits.memory]
