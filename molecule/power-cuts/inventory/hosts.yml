---
all:
  hosts:
    power-cuts: {lab_image: vm}
