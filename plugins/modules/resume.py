#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: resume
short_description: Let stopped agents run again
version_added: 0.2.0
description:
  - Lifts what M(aiagent.sandbox.stop) did, and starts the agents' services and published ports under the policy now in force.
  - A host that a stop of all agents holds is released only when all agents are resumed, not by naming them.
  - It needs no policy, and leaves an agent that is not stopped alone.
extends_documentation_fragment:
  - aiagent.sandbox.common
  - aiagent.sandbox.common.every_platform
  - aiagent.sandbox.common.only
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Resume one agent
  aiagent.sandbox.resume:
    only: [triage]
"""

RETURN = r"""
host_halt:
  description: The record of the stop of all agents that holds the host, or null.
  type: dict
  returned: success
agents:
  description: Each chosen agent by name. Its C(halt) is null once the stop is lifted.
  type: dict
  returned: success
  sample:
    triage: {halt: null}
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cli.platforms import load_platform
from ..module_utils._core.emergency_stop import resume_agents
from ..module_utils._engine.module import run_module


def main() -> None:
    module = AnsibleModule({"only": {"type": "raw"}}, supports_check_mode=True)
    run_module(module, lambda reconciler: resume_agents(load_platform(), module.params["only"], reconciler))


if __name__ == "__main__":
    main()
