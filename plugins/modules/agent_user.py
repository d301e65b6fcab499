#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: agent_user
short_description: Manage a locked account for an agent
version_added: 0.1.0
description:
  - Creates a system account that cannot log in. Its only group has the same name and id. If the account has been
    changed since, the module changes it back.
  - The account's comment field marks it as created by this collection. The module never takes over or deletes an
    account or a group without that mark.
  - The module refuses the account of an agent that M(aiagent.sandbox.deploy) manages.
  - It installs the package that provides C(useradd) if that is missing.
options:
  name:
    description:
      - The name of the account and of its group. It may have up to 31 lower-case letters, digits, V(_) and V(-).
      - Avoid names like C(agent-NAME). M(aiagent.sandbox.deploy) needs that name for an agent called C(NAME), and fails
        if the account already exists.
    type: str
    required: true
  uid:
    description:
      - The user id, which is also the group id. It cannot be changed later.
      - The default is a free system id that no agent on this host has ever had.
    type: int
  home:
    description: The account's home folder. This module does not create it. Use M(aiagent.sandbox.agent_directory) for
      that.
    type: str
    default: /nonexistent
  state:
    description:
      - V(absent) deletes the account and its group, and keeps its files. It fails while the account has a running
        process.
      - The id of a deleted account is recorded under C(/var/lib/agent-sandbox), so that this collection does not reuse
        it.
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
error_code:
  description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
  type: str
  returned: failure, unless Ansible itself rejected the task or lost the connection
  sample: needs-root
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
