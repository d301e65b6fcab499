---
all:
  hosts:
    modules-13: {lab_image: debian13}
