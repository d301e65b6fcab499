---
all:
  hosts:
    machine: {lab_image: machines}
  vars:
    # The policy of every tier, less people's runs and with an image that has a kernel.
    # The lab's hosts have no KVM and no cgroup controllers.
    lab_differences:
      isolation: vm
      inherit: false
      users: []
      files: {workspaces: []}
      network: {publish: [8000], host_ports: [8011]}
      limits: {memory: 512M, tasks: 128}
      waive: [vm.kvm, limits.memory, limits.tasks]
    lab_guest:
      image: {suite: bookworm, packages: [busybox-static], mirror: "deb [trusted=yes] copy:/opt/lab-packages ./"}
    sandbox_agents:
      vm: "{{ sandbox_defaults | combine(lab_differences, recursive=true) | combine(lab_guest) }}"
