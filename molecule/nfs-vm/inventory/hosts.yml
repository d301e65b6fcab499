---
all:
  hosts:
    nfs-vm: {lab_image: nfs-vm, homes_script: homes_on_nfs.sh}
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
