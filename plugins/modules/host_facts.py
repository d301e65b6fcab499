#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_facts
short_description: Internal to the deploy action
version_added: 0.1.0
description:
  - Gathers what M(aiagent.sandbox.deploy) needs to compile a policy. It changes nothing.
  - Do not call it yourself. Its options and results change with any release.
options:
  paths:
    description: For each agent, the paths that its policy names.
    type: dict
    required: true
extends_documentation_fragment: aiagent.sandbox.common
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Use the deploy action instead
  aiagent.sandbox.deploy:
"""

RETURN = r"""
facts:
  description: The host's abilities, and the state of the accounts and paths.
  type: dict
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._engine.module import run_module
from ..module_utils._host.platforms import gather_facts


def main() -> None:
    module = AnsibleModule({"paths": {"type": "dict", "required": True}}, supports_check_mode=True)
    run_module(module, lambda _reconciler: {"facts": gather_facts(module.params["paths"])})


if __name__ == "__main__":
    main()
