---
all:
  hosts:
    bindfs-13: {lab_image: bindfs, homes_script: homes_on_ramfs.sh}
  vars:
    sandbox_agents:
      coder:
        users: [alice, "%developers"]
        files:
          read: [/srv/public]
          workspaces: [~/src, /srv/team]
          personal: [~/.tools, .notes]
          instructions: [~/.helper/RULES.md, ~/.helper/skills, ~/.helper/commands]
          hide: [.env*, ~/.tools/login, /srv/team/app/keys, ~/src/vault]
        path: [~/.tools/*/bin]
