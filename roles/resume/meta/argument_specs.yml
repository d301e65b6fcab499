---
argument_specs:
  main:
    short_description: Let stopped agents run again
    description:
      - Lifts the stop of the chosen agents, and starts their services.
      - Only a resume of all agents releases a host that a stop of all agents holds.
      - It needs no policy. The result is in C(sandbox_resumed).
    options:
      sandbox_only:
        description: The agents to resume, as a list of names, or C(all), which is the default.
        type: raw
