---
all:
  hosts:
    this-mac:
      ansible_connection: local
      ansible_python_interpreter: /usr/bin/python3
