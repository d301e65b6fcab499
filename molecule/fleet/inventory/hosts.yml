---
all:
  hosts:
    desk-1: {lab_image: debian12}
    desk-2: {lab_image: debian13}
    build-1: {lab_image: debian12}
  vars:
    # Installing Claude Code takes minutes. The install scenario does that.
    claude_version: ""
    # Containers have no cgroup controllers.
    sandbox_defaults:
      waive: [limits.memory, limits.cpu, limits.tasks]
