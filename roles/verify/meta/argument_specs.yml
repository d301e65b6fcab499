---
argument_specs:
  main:
    short_description: Prove that agents are confined
    description:
      - Tests every control of the host's agents from inside their sandboxes, and fails unless all required controls
        hold.
      - If the inventory has a policy for the host, it also fails if what is deployed differs from that policy.
      - It needs no policy. The result is registered in C(sandbox_verified).
    options:
      sandbox_root:
        description: The folder on the controller that an agent's C(code) path is relative to, as for a deploy.
        type: raw
      sandbox_only:
        description: The agents to prove, as a list of names, or C(all).
        type: raw
