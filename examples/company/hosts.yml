---
all:
  children:
    workstations:
      hosts:
        desk-1:
        desk-2:
      children:
        # Seldom reachable, so they also deploy themselves: see local.yml.
        laptops:
          hosts:
            laptop-1:
    build_servers:
      hosts:
        build-1:
