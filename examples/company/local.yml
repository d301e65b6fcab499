---
# What ansible-pull runs on a laptop.
- name: Make sure that there is something to do
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Find this host in the inventory
      ansible.builtin.assert:
        that: groups.laptops | intersect(ansible_limit.split(',')) | length > 0
        fail_msg: "None of {{ ansible_limit }} is among the laptops of hosts.yml. Add this one's host name."

- name: Deploy this laptop's agents
  hosts: laptops
  gather_facts: false
  vars:
    ansible_pipelining: true
    listed_reason: It is in agents_to_stop.
  pre_tasks:
    - name: Stop agents first, so that a faulty policy cannot prevent it
      aiagent.sandbox.stop:
        only: "{{ agents_to_stop }}"
        reason: "{{ listed_reason }}"
      when: agents_to_stop | length > 0
  roles:
    - aiagent.sandbox.deploy
  post_tasks:
    - name: See which agents are stopped, and why
      aiagent.sandbox.agent_sandbox_info:
      register: found

    - name: Lift only the stops that the list made, and no longer asks for
      aiagent.sandbox.resume:
        only: "{{ item.key }}"
      loop: "{{ found.agents | dict2items }}"
      loop_control:
        label: "{{ item.key }}"
      when:
        - item.value.halt.reason | default('') == listed_reason
        - not item.value.halt.later_reason
        - agents_to_stop | intersect([item.key, 'all']) | length == 0

    - name: Release a host that the list held, unless that would lift a stop that was made another way
      aiagent.sandbox.resume:
      when:
        - found.host_halt.reason | default('') == listed_reason
        - not found.host_halt.later_reason
        - agents_to_stop | length == 0
        - found.agents.values() | map(attribute='halt', default={}) | select | selectattr('later_reason') | length == 0
        - found.agents.values() | map(attribute='halt', default={}) | select | rejectattr('reason', 'eq', listed_reason) | length == 0
