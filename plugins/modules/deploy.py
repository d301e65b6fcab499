#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: deploy
short_description: Confine the agents in a host's policy, and prove that the confinement holds
version_added: 0.1.0
description:
  - Reads the policy from the variables C(sandbox_agents), C(sandbox_agents_*), C(sandbox_defaults), C(sandbox_presets)
    and C(sandbox_presets_dir). The collection's C(docs/policy.md) describes their keys. A host that has neither
    C(sandbox_agents) nor C(sandbox_agents_*) is skipped.
  - Reports all errors in the policy together, before it changes anything.
  - Proves each agent that it changes, which means that it tests each of the sandbox's controls on the host. Only then
    does the new policy take effect and the agent's service start.
  - Removes each agent that is on the host but not in the policy, and keeps its data. With O(only), it removes only the
    agents named there.
  - If an agent would be removed while a policy variable is blank or omitted, the task fails instead, since that is
    probably a mistake. To say that a host has no agents, use an empty mapping.
  - Fails if a variable's name looks like a misspelling of one of the collection's, such as C(sandbox_default).
options:
  root:
    description: The folder on the controller that an agent's C(code) path is relative to. The default is the
      inventory's folder.
    type: path
extends_documentation_fragment:
  - aiagent.sandbox.common
  - aiagent.sandbox.common.every_platform
  - aiagent.sandbox.common.only
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Confine one agent, and leave the host's others alone
  aiagent.sandbox.deploy:
    only: [triage]
  vars:
    sandbox_agents:
      triage:
        code: files/triage
        command: [python3, agent.py]
        service: true
"""

RETURN = r"""
agents:
  description:
    - The proof of each agent that was changed, by name, as M(aiagent.sandbox.verify) returns it.
    - Its C(in_force) says which policy the agent now has. That is V(new), V(previous) if the agent stays on its last
      good policy, or V(none) if it cannot run.
  type: dict
  returned: success
summary:
  description: One line for each of those proofs, and for each agent that was removed because it is not in the policy.
  type: list
  elements: str
  returned: success
changes:
  description: One line for each thing that was changed.
  type: list
  elements: str
  returned: success
unlisted:
  description: The agents that were on the host but are not in the policy. They were removed, except those that O(only)
    leaves out.
  type: list
  elements: str
  returned: success
error_code:
  description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
  type: str
  returned: failure, unless Ansible itself rejected the task or lost the connection
  sample: policy-invalid
"""
