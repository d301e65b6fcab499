#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: agent_user
short_description: Manage a locked account for an agent
version_added: 0.1.0
description:
  - Makes a system account that cannot log in, with a group of the same name and id and no other group. Any drift is mended.
  - The account's comment field marks it as this collection's. An account or a group that somebody else made is never adopted or deleted.
  - The account of an agent that M(aiagent.sandbox.deploy) manages is refused.
  - Installs the package that provides C(useradd) if it is missing.
options:
  name:
    description:
      - The name of the account and of its group, of up to 31 lower-case letters, digits, V(_) and V(-).
      - Deploy calls its accounts C(agent-NAME) and adopts none, so such a name blocks a later agent C(NAME).
    type: str
    required: true
  uid:
    description:
      - The user id, which is also the group id. It cannot be changed later.
      - By default, a free system id that no agent on this host has or had.
    type: int
  home:
    description: The home in the account's entry. It is not created; use M(aiagent.sandbox.agent_directory).
    type: str
    default: /nonexistent
  state:
    description:
      - V(absent) deletes the account and its group, and keeps its files. It fails while the account has a process.
      - The id is then recorded under C(/var/lib/agent-sandbox), so that this collection does not pick it again.
    type: str
    choices: [present, absent]
    default: present
extends_documentation_fragment:
  - aiagent.sandbox.common
  - aiagent.sandbox.common.linux
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Make an account for an agent
  aiagent.sandbox.agent_user:
    name: triage
    home: /srv/triage

- name: Give it the same id on every host
  aiagent.sandbox.agent_user:
    name: indexer
    uid: 870

- name: Delete the account
  aiagent.sandbox.agent_user:
    name: triage
    state: absent
"""

RETURN = r"""
uid:
  description: The account's id. In check mode, the id that a new account would get now.
  type: int
  returned: success, when O(state=present)
  sample: 994
gid:
  description: The id of the account's group.
  type: int
  returned: success, when O(state=present)
  sample: 994
changes:
  description: One line for each thing that was changed.
  type: list
  elements: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._engine.module import run_module
from ..module_utils._standalone.user import manage_user


def main() -> None:
    module = AnsibleModule(
        {
            "name": {"type": "str", "required": True},
            "uid": {"type": "int"},
            "home": {"type": "str", "default": "/nonexistent"},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        },
        supports_check_mode=True,
    )
    run_module(module, lambda reconciler: manage_user(module.params, reconciler))


if __name__ == "__main__":
    main()
