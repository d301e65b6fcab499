#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_program
short_description: Internal to the collection's actions
version_added: 0.2.0
description:
  - Runs the part of an action that happens on the host, such as gathering facts for M(aiagent.sandbox.deploy) or
    applying its plans.
  - Do not call it yourself. Its options and results can change in any release.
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
    description: The agent-sandbox program, as a zip file in base64.
    type: str
    required: true
  installed:
    description: The path of the installed program. If that has the same source, it is used instead, because it starts
      faster.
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
  description: What the host supports, and the state of the agents' accounts and paths.
  type: dict
  returned: when facts are asked for
resend:
  description: The archives that the host needs and does not have. If this is returned, nothing was changed.
  type: list
  elements: str
  returned: when a request must be planned again
error_code:
  description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
  type: str
  returned: failure, unless Ansible itself rejected the task or lost the connection
  sample: needs-root
"""

import base64
import importlib
import json
import os
import sys
import tempfile
import zipfile

from ansible.module_utils.basic import AnsibleModule


def sources_of(path: str) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist() if not name.endswith(".pyc")}


def is_trusted_copy(installed: str, sent: str) -> bool:
    """Return True if only root can have written the installed program, and it has the sources that were sent."""
    try:
        found = os.stat(installed)
        return found.st_uid == 0 and not found.st_mode & 0o022 and sources_of(installed) == sources_of(sent)
    except (OSError, zipfile.BadZipFile):
        return False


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
    installed, arguments = module.params["installed"], json.loads(module.params["arguments"])["arguments"]
    # If this module imported the program, Ansible would parse all of it on the controller for every call.
    with tempfile.NamedTemporaryFile(prefix="agent-sandbox-") as sent:
        sent.write(base64.b64decode(module.params["program"]))
        sent.flush()
        # The installed copy has bytecode, which halves the time of a deploy that changes nothing.
        sys.path.insert(0, installed if is_trusted_copy(installed, sent.name) else sent.name)
        importlib.import_module("agent_sandbox._cli.ansible_calls").answer(module, module.params["call"], arguments)


if __name__ == "__main__":
    main()
