---
argument_specs:
  main:
    short_description: Confine agents and prove it
    description:
      - Applies the host's policy, and proves each agent that it changed before its service starts.
      - The collection's C(docs/policy.md) describes the policy. The result is in C(sandbox_deployed).
    # All raw: the policy has its own validation, and argument specs would coerce its values.
    options:
      sandbox_agents:
        description: Each agent's name and policy. Every C(sandbox_agents_*) is merged in. A host with none of them is skipped.
        type: raw
      sandbox_defaults:
        description: A policy that lies under every agent's own.
        type: raw
      sandbox_presets:
        description: Named fragments of policy, which agents list in C(presets).
        type: raw
      sandbox_only:
        description: The agents to deploy, as a list of names, or C(all).
        type: raw
      sandbox_root:
        description: The folder on the controller that C(code) is relative to. By default, the inventory's folder.
        type: raw
