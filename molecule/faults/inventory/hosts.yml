---
all:
  hosts:
    faults: {lab_image: debian12}
