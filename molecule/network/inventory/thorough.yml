---
all:
  hosts:
    network-13: {lab_image: debian13}
