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
import importlib.abc
import importlib.util
import io
import json
import marshal
import os
import sys
import zipfile
from importlib.machinery import ModuleSpec
from types import ModuleType

from ansible.module_utils.basic import AnsibleModule

BYTECODE_HEADER = 16


class Importer(importlib.abc.Loader):
    """Imports the program from memory.

    zipimport would compile each source twice, and open its path again for each import. Meanwhile the call may replace
    the installed file, and so may whoever owns /usr/local/bin, which on a Mac is often a person.
    """

    def __init__(self, members: dict[str, bytes]) -> None:
        self._members = members

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for origin, is_package in ((f"{stem}/__init__.py", True), (f"{stem}.py", False)):
            if origin in self._members:
                return ModuleSpec(name, self, origin=origin, is_package=is_package)
        return None

    def exec_module(self, module: ModuleType) -> None:
        origin = str(module.__spec__ and module.__spec__.origin)
        bytecode = self._members.get(f"{origin}c", b"")
        if bytecode.startswith(importlib.util.MAGIC_NUMBER):
            code = marshal.loads(bytecode[BYTECODE_HEADER:])
        else:
            code = compile(self._members[origin], origin, "exec", dont_inherit=True)
        exec(code, module.__dict__)


def members_of(program: bytes) -> dict[str, bytes]:
    """Raise BadZipFile if any member is damaged."""
    with zipfile.ZipFile(io.BytesIO(program)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def choose_program(installed_path: str, sent: dict[str, bytes]) -> dict[str, bytes]:
    """Return the installed program if only root can have written it and it has the sources of `sent`, or else `sent`.

    The installed one has bytecode, which halves the time of a deploy that changes nothing.
    """
    try:
        with open(installed_path, "rb") as file:
            found = os.fstat(file.fileno())
            if found.st_uid != 0 or found.st_mode & 0o022:
                return sent
            installed = members_of(file.read())
    except (OSError, zipfile.BadZipFile):
        return sent
    sources = {name: content for name, content in installed.items() if not name.endswith(".pyc")}
    return installed if sources == sent else sent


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
    program = choose_program(module.params["installed"], members_of(base64.b64decode(module.params["program"])))
    arguments = json.loads(module.params["arguments"])["arguments"]
    # The program comes as data, or Ansible would parse all of it on the controller for every call.
    sys.meta_path.insert(0, Importer(program))
    importlib.import_module("agent_sandbox._cli.ansible_calls").answer(module, module.params["call"], arguments)


if __name__ == "__main__":
    main()
