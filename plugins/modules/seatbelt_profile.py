#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: seatbelt_profile
short_description: Write a default-deny Seatbelt profile for sandbox-exec
version_added: 0.2.0
description:
  - Writes the profile C(/etc/sandbox.d/NAME.sb) on a Mac, for use with C(sandbox-exec -f).
  - The profile allows the system's programs, what Python, Node and git need to run, and the paths and loopback ports
    that you list. It denies everything else.
  - The module tests the profile by starting a program under it, in check mode too. If that fails, the old profile stays
    in place.
  - It never replaces or removes a profile that it did not write.
options:
  name:
    description: The name of the file, without C(.sb). It may have letters, digits, V(_), V(.) and V(-). Denials in the
      macOS unified log are tagged C(seatbelt.NAME).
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
    description: TCP ports on this host that the program may connect to. Seatbelt cannot filter by remote host, so run a
      proxy on one of these ports for outside access.
    type: list
    elements: int
    default: []
  listen_ports:
    description: TCP ports that may be listened on.
    type: list
    elements: int
    default: []
  system_trust:
    description: Allow the system's certificate service, which Go programs need for TLS. That service runs outside the
      sandbox and fetches URLs that certificates name, so a program could use it to send data out.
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
  - The profile only takes rights away. The program runs with the account and file permissions of whoever starts it.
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
error_code:
  description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
  type: str
  returned: failure, unless Ansible itself rejected the task or lost the connection
  sample: needs-root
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
