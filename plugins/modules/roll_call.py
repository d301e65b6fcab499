#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roll_call
short_description: Internal to the roles
version_added: 0.2.0
description:
  - After the last batch of a play, lists the hosts on which a task did not succeed. Fails if O(only) names an agent
    that no host has.
  - Do not call it yourself. Its options and results can change in any release.
options:
  registered:
    description: The name of the variable in which each host's result was registered.
    type: str
    required: true
  verb:
    description: The word for the summary, such as V(stopped). Without it, the module only checks the names in O(only).
    type: str
extends_documentation_fragment: aiagent.sandbox.common.only
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Use a role instead
  ansible.builtin.import_role:
    name: aiagent.sandbox.stop
"""

RETURN = r"""
summary:
  description: What was done, and on which hosts it was not done.
  type: list
  elements: str
  returned: after the last batch
error_code:
  description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
  type: str
  returned: failure, unless Ansible itself rejected the task or lost the connection
  sample: agent-unknown
"""
