---
argument_specs:
  main:
    short_description: Confine agents and prove it
    description:
      - Applies the host's policy, and proves each agent that it changed before its service starts.
      - The policy is in C(sandbox_agents), every C(sandbox_agents_*), C(sandbox_defaults), C(sandbox_presets) and C(sandbox_presets_dir).
        The collection's C(docs/policy.md) describes them. A host with no such variable is skipped.
      - An agent that the host has and its policy does not is removed. Its data is kept.
      - The result is in C(sandbox_deployed).
    # The policy's variables are not options here: when Ansible fails to template an option, it prints the value.
    options:
      sandbox_only:
        description: The agents to deploy or remove, as a list of names, or C(all).
        type: raw
      sandbox_windows_python:
        description: python.org's embeddable zip on the controller, for Windows hosts that have no Python.
        type: raw
      sandbox_root:
        description: The folder on the controller that C(code) is relative to. By default, the inventory's folder.
        type: raw
