---
all:
  hosts:
    wine: {lab_image: windows, ansible_user: Administrator, ansible_shell_type: powershell}
