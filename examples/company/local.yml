---
# ansible-pull runs this playbook on each laptop.
- name: Check that this host is a known laptop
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
    - name: Stop agents first, so that an invalid policy cannot prevent the stop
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

    - name: Resume the agents that agents_to_stop stopped and no longer lists
      aiagent.sandbox.resume:
        only: "{{ item.key }}"
      loop: "{{ found.agents | dict2items }}"
      loop_control:
        label: "{{ item.key }}"
      when:
        - item.value.halt.reason | default('') == listed_reason
        - not item.value.halt.later_reason
        - agents_to_stop | intersect([item.key, 'all']) | length == 0

    - name: Lift a stop of all agents that agents_to_stop made, unless that would also lift someone else's stop
      aiagent.sandbox.resume:
      when:
        - found.host_halt.reason | default('') == listed_reason
        - not found.host_halt.later_reason
        - agents_to_stop | length == 0
        - found.agents.values() | map(attribute='halt', default={}) | select | selectattr('later_reason') | length == 0
        - found.agents.values() | map(attribute='halt', default={}) | select
          | rejectattr('reason', 'eq', listed_reason) | length == 0
