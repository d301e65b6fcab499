#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: systemd_confinement
short_description: Confine an existing systemd service
version_added: 0.1.0
description:
  - Adds a drop-in that runs your own service in an empty root file system. The service sees the system's programs, the
    parts of C(/etc) that programs need, private temporary folders, and the paths in O(read) and O(write). List its
    program and working directory there too, unless they are in C(/usr).
  - The service cannot gain privileges or see other accounts' processes, and its system calls are filtered.
  - Every time it runs, the module asks the kernel whether the service's processes are confined. It fails if the service
    fails right after its restart, or if one of its processes is then still unconfined.
  - This is weaker than M(aiagent.sandbox.deploy). Nothing checks the confinement at each start, and nothing tests it
    from inside. The account needs its own permissions on the listed paths. Network access is all or nothing.
  - Invalid input fails the task before anything is changed. In check mode, a missing unit, account, path, permission or
    profile only gives a warning, since an earlier task may create it.
options:
  unit:
    description:
      - The service's name, with or without C(.service). You can name an instance of a template, but not the template
        itself.
      - A unit is refused if its C(ExecStart=) begins with C(+) or C(!), if it has C(JoinsNamespaceOf=), or if it has a
        drop-in that sorts later and could override this one.
      - It is also refused if systemd would run or open, as root, a file that the service can replace. That applies to
        commands that begin with C(+) or C(!), C(EnvironmentFile=), C(LoadCredential=) and the standard streams. Move
        such a file, or list it in O(hide).
    type: str
    required: true
  user:
    description: The account that the service runs as, which must not be root. Required with O(state=present).
    type: str
  read:
    description:
      - Files and folders that the service may read. Their permissions must already let O(user) read them.
      - Each must be an absolute path without symbolic links or quotes. The folders above it must be writable only by
        root.
      - A path that would defeat the sandbox, such as C(/), C(/run) or C(/proc), is refused.
    type: list
    elements: str
    default: []
  write:
    description: Files and folders that the service may read and change. The rules for O(read) apply. System folders
      such as C(/etc) are refused.
    type: list
    elements: str
    default: []
  hide:
    description:
      - Paths that the service cannot open. O(hide) takes precedence over O(write), and O(write) over O(read).
      - A path inside a O(write) folder must be directly in that folder, unless only root can rename the folders in
        between.
    type: list
    elements: str
    default: []
  limits:
    description: Limits on all of the service's processes together. The task fails if the host lacks the cgroup
      controller for one of them.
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
      - With V(false), the service has only a private loopback interface.
      - With V(true), it has the host's whole network, including local services and abstract sockets.
    type: bool
    default: false
  apparmor_profile:
    description: A profile to run under, which must be loaded in enforce mode. See M(aiagent.sandbox.apparmor_profile).
    type: str
  restart:
    description:
      - Restart a running service if the drop-in changed, or if one of its processes is not confined by it. A stopped
        service is never started.
      - With V(false), a running service keeps its old settings until you restart it, and the module warns about that
        each time.
    type: bool
    default: true
  state:
    description: V(absent) removes the drop-in, so the service runs as its own unit says, which may be as root.
    type: str
    choices: [present, absent]
    default: present
notes:
  - The drop-in overrides the unit's account, bind mounts, root directory, capabilities and system call filter.
  - The unit keeps its C(StateDirectory=) and similar folders, its credentials, and the sockets that systemd passes it.
  - Commands other than C(ExecStart=) that begin with C(+) or C(!) still run as root, and give a warning.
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

- name: Remove the confinement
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
error_code:
  description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
  type: str
  returned: failure, unless Ansible itself rejected the task or lost the connection
  sample: needs-root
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
