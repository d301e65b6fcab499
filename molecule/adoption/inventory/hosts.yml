---
all:
  hosts:
    adoption-12: {lab_image: debian12}
