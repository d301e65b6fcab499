---
all:
  hosts:
    boundaries-12: {lab_image: debian12}
