#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: preflight_summary
short_description: Internal to the role preflight
version_added: 0.3.0
description:
  - After the last batch of a play, makes one table from what M(aiagent.sandbox.preflight) returned for each host.
  - Do not call it yourself. Its options and results can change in any release.
options:
  registered:
    description: The name of the variable in which each host's result was registered.
    type: str
    required: true
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Use the role instead
  ansible.builtin.import_role:
    name: aiagent.sandbox.preflight
"""

RETURN = r"""
passed:
  description: Whether every host is ready.
  type: bool
  returned: after the last batch
summary:
  description: The lines of the table, and of the findings' explanations.
  type: list
  elements: str
  returned: after the last batch
results_by_host:
  description: The status, tiers, findings and unenforceable controls of each host, as names only.
  type: dict
  returned: after the last batch
error_code:
  description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
  type: str
  returned: failure, unless Ansible itself rejected the task or lost the connection
  sample: policy-invalid
"""
