---
all:
  hosts:
    fake-mac: {lab_image: debian12}
