#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: report
short_description: Write a report about all hosts on the controller
version_added: 0.2.0
description:
  - Writes C(report.json), C(report.xml) (JUnit) and C(report.html) from what M(aiagent.sandbox.agent_sandbox_info)
    returned for each host of the play. The role C(aiagent.sandbox.report) runs both modules for you.
  - Run it with C(run_once). With C(serial), it is skipped until the last batch.
options:
  registered:
    description: The name of the variable in which each host's result was registered.
    type: str
    required: true
  dest:
    description: The folder on the controller to write to. It is created if it is missing.
    type: path
    required: true
  only:
    description: The agents that the hosts were asked about, if that was not all of them. The report states this
      selection. A name that is on no host and in no host's policy is an error.
    type: raw
attributes:
  check_mode:
    description: Returns the report's summary and writes nothing.
    support: full
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Ask every host
  aiagent.sandbox.agent_sandbox_info:
  register: info
  ignore_unreachable: true

- name: Write the report
  aiagent.sandbox.report:
    registered: info
    dest: /srv/reports/agents
  run_once: true
"""

RETURN = r"""
results_by_host:
  description: The status of each host, and the status, flags and failed controls of each of its agents. Apart from
    names, it contains no text that came from a host.
  type: dict
  returned: when the report was made
passed:
  description: Whether at least one agent was proved, and the report lists no problem.
  type: bool
  returned: when the report was made
summary:
  description: The overall result, one line for each kind of problem, and the path of the HTML page.
  type: list
  elements: str
  returned: when the report was made
error_code:
  description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
  type: str
  returned: failure, unless Ansible itself rejected the task or lost the connection
  sample: agent-unknown
"""
