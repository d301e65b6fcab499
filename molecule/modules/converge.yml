---
- name: Confine a service with the small modules
  hosts: all
  gather_facts: false
  tasks:
    - name: Make the account
      aiagent.sandbox.agent_user:
        name: app
        home: /srv/app

    - name: Make its folder
      aiagent.sandbox.agent_directory:
        path: /srv/app
        owner: app

    - name: Confine the service
      aiagent.sandbox.systemd_confinement:
        unit: app
        user: app
        read: [/opt/app, '/srv/odd %h $HOME a:b \x41 é\']
        write: [/srv/app]
        hide: [/opt/app/private, /usr/lib/app/key]
