---
argument_specs:
  main:
    short_description: Prove that agents are confined
    description:
      - Probes every control of the host's agents, and fails unless all that are required hold.
      - It needs no policy. The result is in C(sandbox_verified).
    options:
      sandbox_only:
        description: The agents to prove, as a list of names, or C(all).
        type: raw
