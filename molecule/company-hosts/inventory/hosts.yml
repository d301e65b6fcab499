---
all:
  hosts:
    # Python 3.9 and git 2.34, with people from a directory.
    company-oldest:
      lab_image: oldest
      lab_users: [dana, Alice@CORP.example, 'corp\ALICE', "%Domain Users@corp.example"]
    # Debian testing, with firewalld and ufw.
    company-newest:
      lab_image: newest
      lab_users: [dana]
  vars:
    sandbox_agents:
      coder:
        users: "{{ lab_users }}"
        sign_commits: true
        files:
          read: [/home/shared]
          workspaces: [~/src, /srv/team]
        network:
          allow: [listed.example, "echo.example:7"]
          approvable: ["*.docs.example"]
        credentials:
          MODEL_KEY: {personal: true, value: the-teams-k3y, upstream: "https://model.example"}
      server:
        code: "{{ inventory_dir }}/../agent"
        command: [./serve.sh]
        service: true
        network:
          allow: [listed.example]
          publish: [8000]
