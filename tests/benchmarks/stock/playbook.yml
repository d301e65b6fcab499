---
# The baseline: the same accounts, folders, code, secrets and units, made with stock modules. It proves nothing.
- name: Deploy agents with stock modules
  hosts: all
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
  tasks:
    - name: Make the groups
      ansible.builtin.group:
        name: agent-{{ item }}
        system: true
      loop: "{{ agents | list }}"

    - name: Make the accounts
      ansible.builtin.user:
        name: agent-{{ item }}
        group: agent-{{ item }}
        system: true
        shell: /usr/sbin/nologin
        home: /var/lib/agents/{{ item }}/home
        create_home: false
      loop: "{{ agents | list }}"

    - name: Make the home and data folders
      ansible.builtin.file:
        path: /var/lib/agents/{{ item.0 }}/{{ item.1 }}
        state: directory
        owner: agent-{{ item.0 }}
        group: agent-{{ item.0 }}
        mode: "0700"
      loop: "{{ agents | product(['home', 'data']) | list }}"

    - name: Make the folder for secrets
      ansible.builtin.file:
        path: /etc/agents
        state: directory
        mode: "0700"

    - name: Copy the code
      ansible.builtin.copy:
        src: "{{ item.value.code }}/"
        dest: /opt/agents/{{ item.key }}/
        mode: "0644"
        directory_mode: "0755"
      loop: "{{ agents | dict2items }}"
      loop_control:
        label: "{{ item.key }}"
      register: code

    - name: Write the secrets
      ansible.builtin.copy:
        content: "API_KEY={{ item.value.secrets.API_KEY }}\n"
        dest: /etc/agents/{{ item.key }}.env
        mode: "0600"
      loop: "{{ agents | dict2items }}"
      no_log: true
      register: secrets

    - name: Write the slices
      ansible.builtin.template:
        src: agent.slice.j2
        dest: /etc/systemd/system/agents-{{ item.key }}.slice
        mode: "0644"
      loop: "{{ agents | dict2items }}"
      loop_control:
        label: "{{ item.key }}"
      notify: Reload systemd

    - name: Write the services
      ansible.builtin.template:
        src: agent.service.j2
        dest: /etc/systemd/system/agent-{{ item.key }}.service
        mode: "0644"
      loop: "{{ agents | dict2items }}"
      loop_control:
        label: "{{ item.key }}"
      register: services
      notify: Reload systemd

    - name: Have systemd read the units before they start
      ansible.builtin.meta: flush_handlers

    - name: Start the services, and restart those that changed
      ansible.builtin.systemd_service:
        name: agent-{{ item }}.service
        enabled: true
        state: "{{ 'restarted' if [code, secrets, services] | map(attribute='results') | map(attribute=index)
          | select('changed') | list else 'started' }}"
      loop: "{{ agents | list }}"
      loop_control:
        index_var: index

  handlers:
    - name: Reload systemd
      ansible.builtin.systemd_service:
        daemon_reload: true
