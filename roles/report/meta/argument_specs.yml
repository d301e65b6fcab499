---
argument_specs:
  main:
    short_description: Report on the whole fleet
    description:
      - Proves every host, and writes JSON, JUnit XML and one HTML page on the controller.
      - It needs no policy. The result is in C(sandbox_reported).
    options:
      sandbox_root:
        description: The folder on the controller that C(code) is relative to, as for a deploy.
        type: raw
      sandbox_only:
        description: The agents to report on, as a list of names, or C(all), which is the default.
        type: raw
      sandbox_report_dir:
        description: The folder on the controller. By default, C(sandbox-report) in the current one.
        type: path
      sandbox_report_prove:
        description: Prove the agents now. Otherwise each host's last proof is used.
        type: bool
        default: true
      sandbox_report_strict:
        description: Fail, after writing the report, unless it passed.
        type: bool
        default: false
