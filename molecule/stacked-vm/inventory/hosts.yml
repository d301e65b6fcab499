---
all:
  hosts:
    stacked-vm: {lab_image: stacked-vm}
