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
import io
import json
import os
import sys
import tempfile
import zipfile

from ansible.module_utils.basic import AnsibleModule


def sources_of(program: bytes) -> dict[str, bytes]:
    """Raise BadZipFile if any member is damaged. Bytecode is read too, because zipimport checks no checksum."""
    with zipfile.ZipFile(io.BytesIO(program)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return {name: content for name, content in members.items() if not name.endswith(".pyc")}


def choose_program(installed_path: str, sent: bytes) -> bytes:
    """Return the installed program if only root can have written it and it has the sources of `sent`, or else `sent`.

    The installed one has bytecode, which halves the time of a deploy that changes nothing.
    """
    try:
        with open(installed_path, "rb") as file:
            found = os.fstat(file.fileno())
            if found.st_uid != 0 or found.st_mode & 0o022:
                return sent
            installed = file.read()
        return installed if sources_of(installed) == sources_of(sent) else sent
    except (OSError, zipfile.BadZipFile):
        return sent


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
    if sys.version_info < (3, 9):  # noqa: UP036
        module.fail_json(msg="The collection needs Python 3.9 or later on the host.")
    program = choose_program(module.params["installed"], base64.b64decode(module.params["program"]))
    arguments = json.loads(module.params["arguments"])["arguments"]
    # The program comes as data, or Ansible would parse all of it on the controller for every call. It runs from a
    # private copy because zipimport opens its path again for each import. Meanwhile the call may replace the installed
    # file, and so may whoever owns /usr/local/bin, which on a Mac is often a person.
    with tempfile.NamedTemporaryFile(prefix="agent-sandbox-") as copy:
        copy.write(program)
        copy.flush()
        sys.path.insert(0, copy.name)
        importlib.import_module("agent_sandbox._cli.ansible_calls").answer(module, module.params["call"], arguments)


if __name__ == "__main__":
    main()
