---
argument_specs:
  main:
    short_description: Confine agents and prove it
    description:
      - Applies the host's policy. It tests the controls of each agent that it changed before that agent's service
        starts.
      - The policy is in C(sandbox_agents), every C(sandbox_agents_*), C(sandbox_defaults), C(sandbox_presets) and
        C(sandbox_presets_dir). The collection's C(docs/policy.md) describes them. A host that has neither of the first
        two is skipped.
      - An agent that is on the host but not in its policy is removed. Its data is kept.
      - The result is registered in C(sandbox_deployed).
    # The policy's variables are not options here: when Ansible fails to template an option, it prints the value.
    options:
      sandbox_only:
        description: The agents to deploy or remove, as a list of names, or C(all).
        type: raw
      sandbox_windows_python:
        description: The path of python.org's embeddable zip file on the controller, for Windows hosts that have no
          Python.
        type: raw
      sandbox_root:
        description: The folder on the controller that an agent's C(code) path is relative to. The default is the
          inventory's folder.
        type: raw
