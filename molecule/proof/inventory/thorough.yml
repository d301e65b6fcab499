---
all:
  hosts:
    proof-12: {lab_image: debian12}
