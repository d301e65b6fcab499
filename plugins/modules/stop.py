#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: stop
short_description: Stop agents until they are resumed
version_added: 0.2.0
description:
  - Kills every process of the chosen agents, people's runs included, and takes their network down.
  - New starts are refused, across reboots and deploys, until M(aiagent.sandbox.resume). All data stays.
  - A stop of all agents also holds the host, so that an agent which is first deployed afterwards does not start.
  - It needs no policy, and does not wait for a deploy that is under way.
options:
  reason:
    description: Kept with the stop, and shown to whoever tries to start the agent. A second stop keeps it, and adds C(later_reason).
    type: raw
extends_documentation_fragment:
  - aiagent.sandbox.common
  - aiagent.sandbox.common.every_platform
  - aiagent.sandbox.common.only
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Stop every agent
  aiagent.sandbox.stop:
    reason: A key has leaked. Ask the security team.
"""

RETURN = r"""
host_halt:
  description: The record of the stop of all agents that holds the host, or null.
  type: dict
  returned: success
agents:
  description: Each chosen agent by name, with the record of its stop.
  type: dict
  returned: success
  sample:
    triage:
      halt: {time: "2026-01-05T09:30:00Z", by: admin, reason: A key has leaked.}
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cli.platforms import load_platform
from ..module_utils._core.emergency_stop import stop_agents
from ..module_utils._engine.module import run_module


def main() -> None:
    module = AnsibleModule({"only": {"type": "raw"}, "reason": {"type": "raw"}}, supports_check_mode=True)
    run_module(
        module,
        lambda reconciler: stop_agents(load_platform(), module.params["only"], module.params["reason"], reconciler),
    )


if __name__ == "__main__":
    main()
