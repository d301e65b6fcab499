---
argument_specs:
  main:
    short_description: Stop agents until they are resumed
    description:
      - Kills every process of the selected agents, cuts off their network access, and refuses new starts. Their data is
        kept.
      - Stopping all agents also keeps any agent that is deployed to the host later from starting.
      - It needs no policy. The result is registered in C(sandbox_stopped).
    options:
      sandbox_only:
        description: The agents to stop, as a list of names, or C(all), which is the default.
        type: raw
      sandbox_reason:
        description: Why the agents are stopped. It is shown to anyone who tries to start one.
        type: raw
