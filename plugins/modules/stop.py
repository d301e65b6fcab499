#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: stop
short_description: Stop agents until they are resumed
version_added: 0.2.0
description:
  - Kills every process of the selected agents, including runs that users started, and cuts off their network access.
  - The agents cannot be started again until you run M(aiagent.sandbox.resume), even after a reboot or a deploy. Their
    data is kept.
  - Stopping all agents also keeps any agent that is deployed to the host later from starting.
  - It needs no policy, and does not wait for a deploy that is in progress.
options:
  reason:
    description: Why the agents are stopped. It is shown to anyone who tries to start one. If an agent is already
      stopped, its first reason is kept, and this one is stored as C(later_reason).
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
  description: Who stopped all agents on this host, when and why. Null unless such a stop is in force.
  type: dict
  returned: success
agents:
  description: Each selected agent, by name. Its C(halt) says who stopped it, when and why.
  type: dict
  returned: success
  sample:
    triage:
      halt: {time: "2026-01-05T09:30:00Z", by: admin, reason: A key has leaked.}
error_code:
  description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
  type: str
  returned: failure, unless Ansible itself rejected the task or lost the connection
  sample: needs-root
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
