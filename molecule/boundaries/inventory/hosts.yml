---
all:
  hosts:
    boundaries-13: {lab_image: debian13}
  vars:
    sandbox_root: "{{ inventory_dir }}/../../shared"
    sandbox_agents:
      worker:
        code: agent
        command: [./run.sh]
        service: true
        files:
          read: [/srv/public, /srv/private, "/srv/réad 'a\" b %n $x {c,d}* \\e:f"]
          write: [/srv/work, /srv/shortcut]
          hide: [/srv/work/conf/.env, /srv/work/conf/keys, /lib/os-release]
        path: [/srv/public]
        environment:
          AWKWARD: "a b 100% %n $HOME ${x} 'é' \"q\" \\\n"
        secrets:
          TOKEN: "s3cret-%n-$x-'é\"\nsecond line"
    sandbox_agents_more:
      worker-b:
      echo:
        code: agent
        command: >-
          python3 agent.py "two words" 100%n $HOME 'é"'
        files: {read: /etc}
