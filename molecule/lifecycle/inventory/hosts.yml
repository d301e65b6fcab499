---
all:
  hosts:
    lifecycle:
      lab_image: debian12
      ansible_user: admin
      ansible_become: true
  vars:
    sandbox_root: "{{ inventory_dir }}/../../shared"
    sandbox_agents:
      worker:
        code: agent
        command: [./run.sh]
        service: true
        secrets: {TOKEN: s3cret}
