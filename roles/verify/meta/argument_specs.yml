---
argument_specs:
  main:
    short_description: Prove that agents are confined
    description:
      - Probes every control of the host's agents, and fails unless all that are required hold.
      - If the host has a policy, also fails unless what is deployed matches it.
      - It needs no policy. The result is in C(sandbox_verified).
    options:
      sandbox_root:
        description: The folder on the controller that C(code) is relative to, as for a deploy.
        type: raw
      sandbox_only:
        description: The agents to prove, as a list of names, or C(all).
        type: raw
