#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: resume
short_description: Let stopped agents run again
version_added: 0.2.0
description:
  - Undoes M(aiagent.sandbox.stop). It starts the agents' services and published ports again, under the policy that is
    deployed now.
  - After a stop of all agents, the host also keeps newly deployed agents from starting. Only resuming all agents ends
    that. Resuming them by name does not.
  - It needs no policy, and does not touch an agent that is not stopped.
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
  description: Who stopped all agents on this host, when and why. Null unless such a stop is still in force.
  type: dict
  returned: success
agents:
  description: Each selected agent, by name. Its C(halt) is null once it has been resumed.
  type: dict
  returned: success
  sample:
    triage: {halt: null}
error_code:
  description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
  type: str
  returned: failure, unless Ansible itself rejected the task or lost the connection
  sample: needs-root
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
