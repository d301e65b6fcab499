#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: report
short_description: Write the fleet's report on the controller
version_added: 0.2.0
description:
  - Writes C(report.json), C(report.xml) (JUnit) and C(report.html) from what M(aiagent.sandbox.agent_sandbox_info) returned for every
    host of the play. The role of the same name does both steps.
  - Run it once. With C(serial), it is skipped until the last batch.
options:
  registered:
    description: The name of the variable in which each host's result was registered.
    type: str
    required: true
  dest:
    description: The folder on the controller. It is made if need be.
    type: path
    required: true
  only:
    description: The agents that the hosts were asked about, if not all. The report says so, and a name that no host has or should have is an error.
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
  description: Each host's status, and each of its agents' status, flags and failed controls. It holds no text from a host but names.
  type: dict
  returned: when the report was made
passed:
  description: Whether at least one agent was proved, and the report lists no problem.
  type: bool
  returned: when the report was made
summary:
  description: The verdict, one line for each kind of problem, and the page's path.
  type: list
  elements: str
  returned: when the report was made
"""
