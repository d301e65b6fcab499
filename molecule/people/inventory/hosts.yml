---
all:
  hosts:
    people-13: {lab_image: debian13}
  vars:
    sandbox_agents:
      coder:
        command: [sh, -c, 'echo "$@"', coder]
        users: [alice, "%developers"]
        files:
          read: [/srv/public]
          workspaces: [~/src, /srv/team]
          personal: [~/.tools, .notes, ~/.missing, ~/.planted]
          instructions: [~/.helper/RULES.md, ~/.helper/skills, ~/.helper/commands]
          hide: [.env*, ~/.tools/login, /srv/team/app/keys, ~/src/vault]
          config:
            /etc/coder/settings.json: {sandbox: false}
            ~/.coder/rules: be brief
        path: [~/.tools/*/bin]
        network:
          allow: [listed.example]
          approvable: ["*.docs.example", "echo.example:7"]
          deny: [secret.docs.example]
        secrets: {TOKEN: s3cret}
      # May start anywhere in a home, and has the real git directory.
      roamer:
        users: [alice]
        git: shared
        files: {workspaces: ["~"]}
      homebody:
        users: [alice, bob]
        presets: [github]
        credentials:
          GITHUB_TOKEN: {personal: true}
          MODEL_KEY: {personal: true, value: the-teams-k3y, upstream: "https://model.example"}
      # Has the person's tools for hooks, and their signatures.
      committer:
        users: [alice]
        sign_commits: true
        files: {workspaces: [~/src], personal: [~/.local/share/pipx/venvs/pre-commit, ~/.cache/pre-commit, ~/.nvm]}
        path: [~/.nvm/bin]
      # A schedule that is never due in a test, which starts its jobs by hand.
      nightly:
        command: [sh, -c, '. "$SANDBOX_DATA/job"']
        schedule: "2099-01-02 03:04 UTC"
        users: [bob, root]
        files: {workspaces: [/srv/builds], hide: [.env]}
      unattended: {}
