---
argument_specs:
  main:
    short_description: Remove agents
    description:
      - Ends the selected agents, and undoes everything that was set up for them.
      - It needs no policy. The result is registered in C(sandbox_removed).
    options:
      sandbox_only:
        description: The agents to remove, as a list of names, or C(all).
        type: raw
        required: true
      sandbox_purge:
        description: Also delete the agents' homes and data. Otherwise those are kept, and root becomes their owner.
        type: bool
        default: false
