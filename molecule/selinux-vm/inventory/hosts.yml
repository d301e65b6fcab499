---
all:
  hosts:
    selinux-vm: {lab_image: selinux-vm}
