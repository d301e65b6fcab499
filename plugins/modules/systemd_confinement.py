#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: systemd_confinement
short_description: Confine an existing systemd service
version_added: 0.1.0
description:
  - Adds a drop-in that runs your own service in an empty root. It sees the system's programs, the parts of C(/etc) that programs need,
    its own temp, and what O(read) and O(write) grant. Grant its program and working directory too, unless they lie in C(/usr).
  - The service gains no privilege, sees no other account's processes, and has its system calls filtered.
  - Each run checks the service's running processes against the kernel. The task fails if the service fails right after
    its restart, or if one of its processes is then still outside the confinement.
  - This is weaker than M(aiagent.sandbox.deploy). No launcher checks the fence at each start, and no probe tries it.
    Grants are not idmapped. The network is all or nothing.
  - Bad input is an error before any change. In check mode, a missing unit, account, path, permission or profile gives a warning
    instead, since an earlier task may provide it.
options:
  unit:
    description:
      - The service, with or without C(.service). An instance of a template is fine; the template itself is not.
      - A unit is refused if its C(ExecStart=) begins with C(+) or C(!), if it has C(JoinsNamespaceOf=),
        or if a later drop-in could override this one.
      - It is also refused if root would use a file that the service can replace, for a command that begins with C(+) or C(!),
        C(EnvironmentFile=), C(LoadCredential=) or a standard stream. Move that file, or list it in O(hide).
    type: str
    required: true
  user:
    description: The account that the service runs as, which must not be root. Required with O(state=present).
    type: str
  read:
    description:
      - Files and folders that the service may read. O(user) must have the permission already.
      - Each is an absolute path with no link and no quote in it, whose parents root alone can write.
      - A grant that would defeat the sandbox, such as C(/), C(/run) or C(/proc), is refused.
    type: list
    elements: str
    default: []
  write:
    description: Files and folders that the service may also change, under the rules of O(read). System folders such as C(/etc) are refused.
    type: list
    elements: str
    default: []
  hide:
    description:
      - Paths that the service cannot open. O(hide) beats O(write), which beats O(read).
      - Inside a write grant, the path must lie directly in the granted folder, unless root alone can rename the folders between.
    type: list
    elements: str
    default: []
  limits:
    description: Limits on all of the service's processes together. One whose cgroup controller the host lacks is an error.
    type: dict
    suboptions:
      memory:
        description: A size in powers of 1024, such as V(512M) or V(2G). Swap is turned off with it.
        type: str
      cpu:
        description: A percentage. V(100%) is one core.
        type: str
      tasks:
        description: The number of processes and threads.
        type: int
  network:
    description:
      - V(false) leaves the service a loopback of its own.
      - V(true) leaves it the host's whole network, local services and abstract sockets included.
    type: bool
    default: false
  apparmor_profile:
    description: A profile to run under, which must be loaded in enforce mode. See M(aiagent.sandbox.apparmor_profile).
    type: str
  restart:
    description:
      - Restart the service if it is running, and the drop-in changed or one of its processes is not confined by it.
        A stopped service is never started.
      - With V(false), a running service keeps its old settings until you restart it, and each run warns of that.
    type: bool
    default: true
  state:
    description: V(absent) removes the drop-in, so the service runs as its own unit says, which may be as root.
    type: str
    choices: [present, absent]
    default: present
notes:
  - The drop-in replaces the unit's own account, binds, root, capabilities and system call filter.
  - The unit keeps its C(StateDirectory=) and the like, its credentials and the sockets that systemd passes to it.
    Its other commands that begin with C(+) or C(!) keep root's rights, and give a warning.
  - If the unit's files changed since systemd read them, systemd is reloaded before the unit is checked.
extends_documentation_fragment:
  - aiagent.sandbox.common
  - aiagent.sandbox.common.linux
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Confine a service
  aiagent.sandbox.systemd_confinement:
    unit: triage.service
    user: triage
    read: [/opt/triage]
    write: [/srv/triage]
    hide: [/opt/triage/.env]
    limits: {memory: 2G, cpu: 200%, tasks: 512}

- name: Lift the confinement
  aiagent.sandbox.systemd_confinement:
    unit: triage.service
    state: absent
"""

RETURN = r"""
path:
  description: The drop-in's file.
  type: str
  returned: success
  sample: /etc/systemd/system/triage.service.d/zz-aiagent-sandbox.conf
restarted:
  description: Whether the service was restarted, or would be.
  type: bool
  returned: success
changes:
  description: One line for each thing that was changed.
  type: list
  elements: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._engine.module import run_module
from ..module_utils._standalone.confinement import manage_confinement


def main() -> None:
    module = AnsibleModule(
        {
            "unit": {"type": "str", "required": True},
            "user": {"type": "str"},
            "read": {"type": "list", "elements": "str", "default": []},
            "write": {"type": "list", "elements": "str", "default": []},
            "hide": {"type": "list", "elements": "str", "default": []},
            "limits": {
                "type": "dict",
                "options": {"memory": {"type": "str"}, "cpu": {"type": "str"}, "tasks": {"type": "int"}},
            },
            "network": {"type": "bool", "default": False},
            "apparmor_profile": {"type": "str"},
            "restart": {"type": "bool", "default": True},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        },
        required_if=[("state", "present", ["user"])],
        supports_check_mode=True,
    )
    run_module(module, lambda reconciler: manage_confinement(module.params, reconciler))


if __name__ == "__main__":
    main()
