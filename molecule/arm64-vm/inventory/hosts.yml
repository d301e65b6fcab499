---
all:
  hosts:
    arm64-vm: {lab_image: arm64-vm}
