---
all:
  hosts:
    people-12: {lab_image: debian12}
