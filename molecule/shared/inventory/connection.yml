---
all:
  vars:
    ansible_user: root
    ansible_ssh_args: -F /var/tmp/aiagent-sandbox-lab/ssh_config
    ansible_python_interpreter: /usr/bin/python3
    ansible_pipelining: true
