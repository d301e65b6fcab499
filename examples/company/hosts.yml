---
all:
  children:
    workstations:
      hosts:
        desk-1:
        desk-2:
      children:
        # Laptops are rarely reachable, so they also deploy themselves with local.yml.
        laptops:
          hosts:
            laptop-1:
    build_servers:
      hosts:
        build-1:
