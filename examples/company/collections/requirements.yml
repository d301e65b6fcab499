---
# AWX installs this when it syncs the project. To install from git instead, give the URL as the name, and `type: git`.
collections:
  - name: aiagent-sandbox.tar.gz
    type: file
