#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: apparmor_profile
short_description: Load an AppArmor profile in enforce mode
version_added: 0.1.0
description:
  - Validates a profile, loads it, and stores it in C(/etc/apparmor.d) so that it is loaded at boot. If the new profile
    is invalid, the old one stays in force.
  - The module installs C(apparmor_parser) if that is missing. Check mode validates the profile only if it is already
    installed.
  - The module fails on a host without AppArmor, unless O(state=absent).
  - A comment on the file's last line marks it as created by this collection. The module never replaces or removes a
    profile without that mark.
options:
  name:
    description: The name of the profile and of its file. It may have letters, digits, V(_), V(.) and V(-).
    type: str
    required: true
  content:
    description:
      - The profile's text. Required with O(state=present).
      - It must define the profile O(name), and no other except that profile's children and hats. It must not set a mode
        other than enforce, such as C(complain).
      - A profile for M(aiagent.sandbox.systemd_confinement) needs the flag C(attach_disconnected).
    type: str
  state:
    description: V(absent) unloads the profile and deletes its file. Processes that are running under it are then no
      longer confined by it.
    type: str
    choices: [present, absent]
    default: present
notes:
  - If a file that the profile includes has changed, the module reloads the profile and reports a change.
extends_documentation_fragment:
  - aiagent.sandbox.common
  - aiagent.sandbox.common.linux
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Load a profile
  aiagent.sandbox.apparmor_profile:
    name: triage
    content: |
      include <tunables/global>
      profile triage flags=(attach_disconnected) {
        include <abstractions/base>
        /{usr/,}bin/* rix,
        /srv/triage/{,**} rwk,
      }

- name: Unload it
  aiagent.sandbox.apparmor_profile:
    name: triage
    state: absent
"""

RETURN = r"""
path:
  description: The profile's file.
  type: str
  returned: success
  sample: /etc/apparmor.d/triage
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
from ..module_utils._standalone.apparmor_profile import manage_profile


def main() -> None:
    module = AnsibleModule(
        {
            "name": {"type": "str", "required": True},
            "content": {"type": "str"},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        },
        required_if=[("state", "present", ["content"])],
        supports_check_mode=True,
    )
    run_module(module, lambda reconciler: manage_profile(module.params, reconciler))


if __name__ == "__main__":
    main()
