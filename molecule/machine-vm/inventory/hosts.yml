---
all:
  hosts:
    machine-vm: {lab_image: machines-vm}
