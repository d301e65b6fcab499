---
argument_specs:
  main:
    short_description: Remove agents
    description:
      - Undoes what was made for the chosen agents.
      - It needs no policy. The result is in C(sandbox_removed).
    options:
      sandbox_only:
        description: The agents to remove, as a list of names, or C(all).
        type: raw
        required: true
      sandbox_purge:
        description: Also delete their homes and data. Otherwise those stay, and are handed to root.
        type: bool
        default: false
