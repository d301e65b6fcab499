---
# Any base image with dnf and Python 3.11 or later will do. To build it, run these commands in this folder:
#   ansible-galaxy collection build ../../.. && mv aiagent-sandbox-*.tar.gz aiagent-sandbox.tar.gz
#   ansible-builder build --tag agent-sandbox-ee
version: 3
images:
  base_image:
    name: fedora:43
dependencies:
  python_interpreter:
    package_system: python3
  ansible_core:
    package_pip: ansible-core>=2.19
  ansible_runner:
    package_pip: ansible-runner
  system:
    - openssh-clients
  galaxy:
    collections:
      - name: collection/aiagent-sandbox.tar.gz
        type: file
additional_build_files:
  - src: aiagent-sandbox.tar.gz
    dest: collection
