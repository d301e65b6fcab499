---
all:
  hosts:
    upgrade: {lab_image: debian12}
