#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_program
short_description: Internal to the collection's actions
version_added: 0.2.0
description:
  - Runs the host's part of an action, such as gathering facts for M(aiagent.sandbox.deploy) or applying its plans.
  - Do not call it yourself. Its options and results change with any release.
options:
  call:
    description: What to do.
    type: str
    required: true
  arguments:
    description: The call's arguments, as JSON. They may hold secrets.
    type: str
    required: true
  program:
    description: The sources of the agent-sandbox program, compressed.
    type: str
    required: true
  installed:
    description: Where the host may have that program already, with its bytecode.
    type: path
    required: true
extends_documentation_fragment: aiagent.sandbox.common
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Use the deploy action instead
  aiagent.sandbox.deploy:
"""

RETURN = r"""
facts:
  description: The host's abilities, and the state of the accounts and paths.
  type: dict
  returned: when facts are asked for
resend:
  description: The archives that the host lacks. With this key, nothing was changed.
  type: list
  elements: str
  returned: when a request must be planned again
"""

import importlib
import json

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._engine.carried import make_importable


def main() -> None:
    module = AnsibleModule(
        {
            "call": {"type": "str", "required": True},
            "arguments": {"type": "str", "required": True, "no_log": True},
            # Not secret, but far too long for the host's log.
            "program": {"type": "str", "required": True, "no_log": True},
            "installed": {"type": "path", "required": True},
        },
        supports_check_mode=True,
    )
    make_importable(module.params["program"], module.params["installed"])
    calls = importlib.import_module("agent_sandbox._host.calls")
    calls.answer(module, module.params["call"], json.loads(module.params["arguments"])["arguments"])


if __name__ == "__main__":
    main()
