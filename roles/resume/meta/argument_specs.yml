---
argument_specs:
  main:
    short_description: Let stopped agents run again
    description:
      - Lets the selected agents run again after a stop, and starts their services.
      - After a stop of all agents, the host also keeps newly deployed agents from starting. Only resuming all agents
        ends that.
      - It needs no policy. The result is registered in C(sandbox_resumed).
    options:
      sandbox_only:
        description: The agents to resume, as a list of names, or C(all), which is the default.
        type: raw
