---
all:
  hosts:
    vm: {lab_image: vm}
  vars:
    sandbox_root: "{{ inventory_dir }}/../../shared"
    sandbox_agents:
      worker:
        code: agent
        command: [./agent.py]
        service: true
        files:
          read: [/srv/public, /srv/private, "/srv/réad 'a\" b %n $x {c,d}* \\e:f"]
          write: [/srv/work]
          hide: [/srv/work/conf/.env]
      limited:
        limits: {memory: 128M, cpu: 50%, tasks: 20}
      limited-not:
