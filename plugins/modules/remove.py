#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: remove
short_description: Remove agents from a host
version_added: 0.1.0
description:
  - Ends the agents' processes, and undoes everything that the host has recorded as set up for them. It needs no policy.
  - Removing the last agent also removes the C(agent-sandbox) program and the services that agents share.
  - O(only) is required.
options:
  purge:
    description:
      - Also delete the agents' homes and data. This works for agents that were removed earlier too.
      - Otherwise the data stays under C(/var/lib/agent-sandbox/data), and root becomes its owner.
    type: bool
    default: false
extends_documentation_fragment:
  - aiagent.sandbox.common
  - aiagent.sandbox.common.every_platform
  - aiagent.sandbox.common.only
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Remove one agent and keep its data
  aiagent.sandbox.remove:
    only: [triage]

- name: Remove every agent and its data
  aiagent.sandbox.remove:
    only: all
    purge: true
"""

RETURN = r"""
changes:
  description: One line for each thing that was changed.
  type: list
  elements: str
  returned: always
error_code:
  description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
  type: str
  returned: failure, unless Ansible itself rejected the task or lost the connection
  sample: needs-root
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cli.platforms import load_platform
from ..module_utils._core.removal import remove_agents
from ..module_utils._engine.module import run_module


def main() -> None:
    module = AnsibleModule(
        {"only": {"type": "raw"}, "purge": {"type": "bool", "default": False}}, supports_check_mode=True
    )
    run_module(
        module,
        lambda reconciler: remove_agents(load_platform(), module.params["only"], module.params["purge"], reconciler),
    )


if __name__ == "__main__":
    main()
