---
argument_specs:
  main:
    short_description: Say what each host can enforce and what it lacks
    description:
      - Shows one table for all hosts, with the remedy for each finding. It changes nothing, and needs no policy.
      - Each host's result is registered in C(sandbox_preflight).
    options:
      sandbox_preflight_strict:
        description: After showing the table, fail unless every host is ready.
        type: bool
        default: false
