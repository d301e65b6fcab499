#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: apparmor_profile
short_description: Load an AppArmor profile in enforce mode
version_added: 0.1.0
description:
  - Validates a profile, loads it, and stores it in C(/etc/apparmor.d) for the next boot. A rejected profile leaves the old one in force.
  - Check mode validates too, where C(apparmor_parser) is installed. A real run installs it if it is missing.
  - Fails on a host without AppArmor, unless O(state=absent).
  - A comment on the file's last line marks it as this collection's. Anybody else's profile is never replaced or removed.
options:
  name:
    description: The name of the profile and of its file, of letters, digits, V(_), V(.) and V(-).
    type: str
    required: true
  content:
    description:
      - The profile's text. Required with O(state=present).
      - It must define the profile O(name) and no other, except its children and hats, and set no other mode, such as C(complain).
      - A profile for M(aiagent.sandbox.systemd_confinement) needs the flag C(attach_disconnected).
    type: str
  state:
    description: V(absent) unloads the profile and deletes its file. Processes that run under it are no longer confined by it.
    type: str
    choices: [present, absent]
    default: present
notes:
  - A change to a file that the profile includes counts as a change, and the profile is loaded again.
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
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._engine.module import run_module
from ..module_utils._standalone.profile import manage_profile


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
