#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: find_agents
version_added: 0.3.0
short_description: Internal to the roles
description:
  - Lists the agents that a host has or should have, so that a role notices a mistyped name in O(only) before it changes
    anything.
  - Do not call it yourself. Its options and results can change in any release.
options:
  needs_policy:
    description: Do not connect to a host that has no policy.
    type: bool
    default: false
extends_documentation_fragment: aiagent.sandbox.common.only
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Use a role instead
  ansible.builtin.import_role:
    name: aiagent.sandbox.deploy
"""

RETURN = r"""
found:
  description: The agents in the host's policy. If a name in O(only) is not among them, the list also has the agents
    that are deployed or whose data was kept.
  type: list
  elements: str
  returned: always
"""
