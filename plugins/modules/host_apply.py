#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_apply
short_description: Internal to the deploy action
version_added: 0.1.0
description:
  - Applies and proves the plans that M(aiagent.sandbox.deploy) has compiled.
  - Do not call it yourself. Its options and results change with any release.
options:
  request:
    description: The plans, as JSON.
    type: str
    required: true
  secrets:
    description: The agents' secrets, as JSON in base64.
    type: str
    required: true
  bundle:
    description: A file on the host with the archives that the plans name.
    type: path
extends_documentation_fragment: aiagent.sandbox.common
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Use the deploy action instead
  aiagent.sandbox.deploy:
"""

RETURN = r"""
resend:
  description: The archives that the host lacks. With this key, nothing was changed.
  type: list
  elements: str
  returned: when the request must be planned again
"""

import base64
import json
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._engine.module import run_module
from ..module_utils._engine.reconcile import Reconciler
from ..module_utils._host.deployment import apply_request
from ..module_utils._host.resources import Builder


def main() -> None:
    module = AnsibleModule(
        {
            # Not secret, but far too long for the host's log.
            "request": {"type": "str", "required": True, "no_log": True},
            "secrets": {"type": "str", "required": True, "no_log": True},
            "bundle": {"type": "path"},
        },
        supports_check_mode=True,
    )

    def work(reconciler: Reconciler) -> dict[str, Any]:
        secrets = json.loads(base64.b64decode(module.params["secrets"]))["secrets"]
        return apply_request(json.loads(module.params["request"]), Builder(module.params["bundle"], secrets), reconciler)

    run_module(module, work)


if __name__ == "__main__":
    main()
