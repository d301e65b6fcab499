---
galaxy_info:
  author: The aiagent.sandbox developers
  description: Say what each host can enforce and what it lacks
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
dependencies: []
