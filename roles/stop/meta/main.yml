---
galaxy_info:
  author: The aiagent.sandbox developers
  description: Stop agents until they are resumed
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Debian
      versions: [bookworm, trixie]
dependencies: []
