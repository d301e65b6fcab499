#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: agent_directory
short_description: Manage a folder that belongs to an agent
version_added: 0.1.0
description:
  - Makes a folder for an agent's account, and mends its owner and mode.
  - It follows no link that someone other than root could plant, on the way to the folder or inside it.
  - A folder that belongs to anybody but O(owner) or root is never taken over or deleted.
options:
  path:
    description:
      - An absolute path. Root alone must be able to write each folder above it. Missing ones are made, and stay after removal.
      - System folders are refused. Those are the folders directly in C(/) and C(/var), C(/root) with all in it,
        and whatever a policy may not grant for writing, such as C(/etc), C(/usr) and C(/run).
    type: str
    required: true
  owner:
    description:
      - An account that M(aiagent.sandbox.agent_user) or M(aiagent.sandbox.deploy) made.
      - In check mode, an account that does not exist yet gives a warning. With O(state=absent), it may have been removed already.
    type: str
    required: true
  mode:
    description: The folder's own mode, in octal and in quotes. What it holds keeps its modes.
    type: raw
    default: "0700"
  state:
    description: V(absent) hands the folder and the owner's files in it to root, with mode V(0700).
    type: str
    choices: [present, absent]
    default: present
  purge:
    description: With O(state=absent), delete the folder and all that it holds.
    type: bool
    default: false
  adopt:
    description:
      - Allow a folder that belongs to root and is not empty to be given to O(owner), root's files in it included, or to be purged.
      - Data that an earlier O(state=absent) kept is such a folder.
    type: bool
    default: false
notes:
  - A folder with a mount inside it is not handed over or purged.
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
  description: The folder's real path, after root's own links.
  type: str
  returned: success
  sample: /srv/triage
changes:
  description: One line for each thing that was changed.
  type: list
  elements: str
  returned: success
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
