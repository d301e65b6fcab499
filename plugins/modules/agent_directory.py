#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: agent_directory
short_description: Manage a folder that belongs to an agent
version_added: 0.1.0
description:
  - Creates a folder for an agent's account, and corrects its owner and mode if they have changed.
  - Never follows a symbolic link that a user other than root could have created, on the way to the folder or inside it.
  - Never takes over or deletes a folder that belongs to an account other than O(owner) or root.
options:
  path:
    description:
      - The folder's absolute path. Every folder above it must be writable only by root. Missing parent folders are
        created, and are not deleted with the folder.
      - System folders are refused. These are the folders directly in C(/) and C(/var), C(/root) and everything in it,
        and the folders that a policy may not make writable, such as C(/etc), C(/usr) and C(/run).
    type: str
    required: true
  owner:
    description:
      - An account that M(aiagent.sandbox.agent_user) or M(aiagent.sandbox.deploy) created.
      - The account must exist, except with O(state=absent). In check mode, a missing account only gives a warning.
    type: str
    required: true
  mode:
    description: The mode of the folder itself, in octal and in quotes. The modes of the files inside it are not
      changed.
    type: raw
    default: "0700"
  state:
    description: V(absent) takes the folder away from the agent and keeps the data. The folder and the agent's files in
      it then belong to root, and the folder has mode V(0700).
    type: str
    choices: [present, absent]
    default: present
  purge:
    description: With O(state=absent), delete the folder and everything in it.
    type: bool
    default: false
  adopt:
    description:
      - Allow the module to act on a folder that belongs to root and is not empty. It then gives the folder and root's
        files in it to O(owner), or deletes them with O(purge).
      - You need this for data that an earlier O(state=absent) kept.
    type: bool
    default: false
notes:
  - The module refuses to change the owner of, or to purge, a folder that has a mount inside it.
extends_documentation_fragment:
  - aiagent.sandbox.common
  - aiagent.sandbox.common.linux
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Make a private folder
  aiagent.sandbox.agent_directory:
    path: /srv/triage
    owner: triage

- name: Take it from the agent and keep the data
  aiagent.sandbox.agent_directory:
    path: /srv/triage
    owner: triage
    state: absent

- name: Delete the data that was kept
  aiagent.sandbox.agent_directory:
    path: /srv/triage
    owner: triage
    state: absent
    purge: true
    adopt: true
"""

RETURN = r"""
path:
  description: The folder's real path, with symbolic links resolved.
  type: str
  returned: success
  sample: /srv/triage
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
from ..module_utils._standalone.directory import manage_directory


def main() -> None:
    module = AnsibleModule(
        {
            # Not "path", which would expand $ and ~.
            "path": {"type": "str", "required": True},
            "owner": {"type": "str", "required": True},
            "mode": {"type": "raw", "default": "0700"},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "purge": {"type": "bool", "default": False},
            "adopt": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    run_module(module, lambda reconciler: manage_directory(module.params, reconciler))


if __name__ == "__main__":
    main()
