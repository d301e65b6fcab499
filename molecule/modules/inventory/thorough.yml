---
all:
  hosts:
    modules-12: {lab_image: debian12}
