#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: deploy
short_description: Confine the agents of a host's policy, and prove it
version_added: 0.1.0
description:
  - Reads the variables C(sandbox_agents), C(sandbox_agents_*), C(sandbox_defaults), C(sandbox_presets) and C(sandbox_presets_dir).
    The collection's C(docs/policy.md) describes their keys. A host without C(sandbox_agents) or C(sandbox_agents_*) is skipped.
  - Reports every fault of the policy at once, before anything changes.
  - Proves each agent that it changes before the new policy takes effect and the service starts.
  - Removes each agent that is on the host but not in the policy, and keeps its data. O(only) limits that, and may name such an agent.
    A policy variable that is empty or omitted fails the task instead. An empty mapping means no agents.
  - Fails if a variable is a near miss of one of the collection's, such as C(sandbox_default).
options:
  root:
    description: The folder on the controller that C(code) is relative to. By default, the inventory's folder.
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
  description: The proof of each agent that was changed, by name, as M(aiagent.sandbox.verify) returns it.
    Its C(in_force) is V(new), V(previous) if the agent stays on its last good policy, or V(none) if it is stopped.
  type: dict
  returned: success
summary:
  description: One line for each of those proofs, and for each unlisted agent that was removed.
  type: list
  elements: str
  returned: success
changes:
  description: One line for each thing that was changed.
  type: list
  elements: str
  returned: success
unlisted:
  description: Agents that the host had and the policy does not. They were removed, except those that O(only) leaves out.
  type: list
  elements: str
  returned: success
"""
