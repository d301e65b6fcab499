#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: seatbelt_profile
short_description: Write a default-deny Seatbelt profile for sandbox-exec
version_added: 0.2.0
description:
  - Writes C(/etc/sandbox.d/NAME.sb) on a Mac, for C(sandbox-exec -f).
  - It allows the system's programs, what Python, Node and git need to run, and the listed paths and loopback ports.
  - A program is started under the profile before it is stored, in check mode too. A rejected profile leaves the old one in place.
  - Anybody else's profile is never replaced or removed.
options:
  name:
    description: The name of the file, of letters, digits, V(_), V(.) and V(-). Denials in the unified log carry C(seatbelt.NAME).
    type: str
    required: true
  read:
    description: Files and folders that may be read and run.
    type: list
    elements: str
    default: []
  write:
    description: Files and folders that may also be written. Include a folder for E(TMPDIR).
    type: list
    elements: str
    default: []
  hide:
    description: Paths that may not be opened, even inside O(read) or O(write). They need not exist.
    type: list
    elements: str
    default: []
  connect_ports:
    description: TCP ports of the host itself that may be reached. Seatbelt cannot name other hosts, so put a proxy on one.
    type: list
    elements: int
    default: []
  listen_ports:
    description: TCP ports that may be listened on.
    type: list
    elements: int
    default: []
  system_trust:
    description: Allow the system's certificate service, which Go programs need for TLS. It fetches URLs from certificates, outside the sandbox.
    type: bool
    default: false
  state:
    description: V(absent) deletes the file. Running processes keep their profile.
    type: str
    choices: [present, absent]
    default: present
requirements:
  - macOS 13 or later
notes:
  - This module has run only against a fake C(sandbox-exec), not on a Mac.
  - The profile gives no file permissions and no account. The program has those of whoever starts it.
extends_documentation_fragment:
  - aiagent.sandbox.common
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Write a profile, for sandbox-exec -f /etc/sandbox.d/triage.sb COMMAND
  aiagent.sandbox.seatbelt_profile:
    name: triage
    read: [/opt/triage]
    write: [/Users/Shared/triage]
    hide: [/Users/Shared/triage/.env]
    connect_ports: [11434]

- name: Delete it
  aiagent.sandbox.seatbelt_profile:
    name: triage
    state: absent
"""

RETURN = r"""
path:
  description: The profile's file.
  type: str
  returned: success
  sample: /etc/sandbox.d/triage.sb
changes:
  description: One line for each thing that was changed.
  type: list
  elements: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._engine.module import run_module
from ..module_utils._standalone.seatbelt_profile import manage_profile


def main() -> None:
    module = AnsibleModule(
        {
            "name": {"type": "str", "required": True},
            **{key: {"type": "list", "elements": "str", "default": []} for key in ("read", "write", "hide")},
            **{key: {"type": "list", "elements": "int", "default": []} for key in ("connect_ports", "listen_ports")},
            "system_trust": {"type": "bool", "default": False},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        },
        supports_check_mode=True,
    )
    run_module(module, lambda reconciler: manage_profile(module.params, reconciler))


if __name__ == "__main__":
    main()
