---
argument_specs:
  main:
    short_description: Report on the whole fleet
    description:
      - Tests the agents' controls on every host, and writes a report on the controller as JSON, JUnit XML and HTML.
      - It needs no policy. The result is registered in C(sandbox_reported).
    options:
      sandbox_root:
        description: The folder on the controller that an agent's C(code) path is relative to, as for a deploy.
        type: raw
      sandbox_only:
        description: The agents to report on, as a list of names, or C(all), which is the default.
        type: raw
      sandbox_report_dir:
        description: The folder on the controller to write to. The default is C(sandbox-report) in the current
          directory.
        type: path
      sandbox_report_prove:
        description: Test the agents' controls now. Otherwise the report uses each host's stored results.
        type: bool
        default: true
      sandbox_report_bare:
        description: Search Linux hosts for known agents that are installed or running outside the sandbox.
        type: bool
        default: true
      sandbox_report_strict:
        description: After writing the report, fail if it lists a problem or if no agent was proved.
        type: bool
        default: false
