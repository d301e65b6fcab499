---
# Put in your own host, and an account on it that is root or may use sudo. Then:
#   ansible-playbook -i examples/coding-agent/hosts.yml aiagent.sandbox.deploy
# Add --ask-become-pass if sudo wants a password.
all:
  hosts:
    my-host.example:
      ansible_user: root
