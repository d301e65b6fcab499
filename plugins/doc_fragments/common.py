# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
requirements:
  - Python 3.9 or later on the host
  - Root on the host, directly or through C(become)
attributes:
  check_mode:
    description: Can predict its changes without making them.
    support: full
  diff_mode:
    description: Shows what it changed, or would change. No secret is ever shown.
    support: full
"""

    LINUX = r"""
options: {}
requirements:
  - Linux
"""

    EVERY_PLATFORM = r"""
options: {}
requirements:
  - Linux with systemd 249 or later, macOS 13 or later, or Windows 10 1809 or later
notes:
  - On Windows, use an administrator's account where this page says root.
  - For macOS and Windows, this has been tested only against fakes of those systems.
"""

    ONLY = r"""
options:
  only:
    description:
      - The agents to act on. Give a list of names, one string of names with commas between them, or V(all).
      - A name that a host does not have is skipped with a warning, since hosts can have different agents. The roles
        fail if no host has it.
    type: raw
"""

    WINDOWS = r"""
options: {}
requirements:
  - Windows 10 1809, Windows Server 2019 or later, with Windows PowerShell 5.1
  - An administrator's session
notes:
  - This module has run only against fakes, and not yet on Windows.
attributes:
  check_mode:
    description: Can predict its changes without making them.
    support: full
  diff_mode:
    description: Shows what it changed, or would change. No secret is ever shown.
    support: full
"""
