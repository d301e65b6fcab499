---
all:
  hosts:
    changing-mac: {lab_image: debian12}
