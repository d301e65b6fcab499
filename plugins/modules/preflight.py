#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: preflight
short_description: Say what a host can enforce, what it lacks, and the remedy
version_added: 0.3.0
description:
  - Gathers the facts that M(aiagent.sandbox.deploy) gathers, and returns the findings by which a deploy would refuse
    the host, a setting or a control. It changes nothing, and needs no policy.
  - A host that cannot run agents does not fail this module. Test RV(ready).
  - The role C(aiagent.sandbox.preflight) shows the results of all hosts as one table.
extends_documentation_fragment:
  - aiagent.sandbox.common
  - aiagent.sandbox.common.every_platform
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Look at the host
  aiagent.sandbox.preflight:
  register: host

- name: Deploy only where memory can be limited
  ansible.builtin.include_role:
    name: aiagent.sandbox.deploy
  when: "'limits.memory' in host.enforceable"
"""

RETURN = r"""
ready:
  description: Whether agents can be deployed to the host.
  type: bool
  returned: success
system:
  description: The name and version of the operating system. Empty if the host has no usable Python.
  type: str
  returned: success
tiers:
  description: The values of C(isolation) that the host can have.
  type: list
  elements: str
  returned: success
enforceable:
  description: The controls that the host can enforce.
  type: list
  elements: str
  returned: success
unenforceable:
  description: The controls of its platform that the host cannot enforce, each with the cause.
  type: dict
  returned: success
findings:
  description:
    - What the host lacks. The collection's C(docs/preflight.md) lists the ids.
    - C(blocks) has the settings that a deploy refuses, or V(every agent). C(controls) has the controls that are not
      enforced. If both are empty, a deploy only warns.
  type: list
  elements: dict
  returned: success
  sample:
    - id: systemd-old
      cause: systemd 245 is too old
      remedy: Upgrade to 249 or later
      blocks: [every agent]
      controls: []
error_code:
  description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
  type: str
  returned: failure, unless Ansible itself rejected the task or lost the connection
  sample: needs-root
"""
