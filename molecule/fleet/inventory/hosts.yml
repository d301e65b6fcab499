---
all:
  hosts:
    desk-1: {lab_image: debian12}
    desk-2: {lab_image: debian13}
    build-1: {lab_image: debian12}
  vars:
    # Containers have no cgroup controllers.
    sandbox_defaults:
      waive: [limits.memory, limits.cpu, limits.tasks]
