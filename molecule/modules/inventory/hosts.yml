---
all:
  hosts:
    modules-12: {lab_image: debian12}
    modules-13: {lab_image: debian13}
