---
argument_specs:
  main:
    short_description: Stop agents until they are resumed
    description:
      - Ends every process of the chosen agents, cuts their network and refuses new starts. All data stays.
      - A stop of all agents also holds those that are deployed later.
      - It needs no policy. The result is in C(sandbox_stopped).
    options:
      sandbox_only:
        description: The agents to stop, as a list of names, or C(all), which is the default.
        type: raw
      sandbox_reason:
        description: Kept with the stop, and shown to whoever tries to start the agent.
        type: raw
