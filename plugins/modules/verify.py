#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: verify
short_description: Prove that the boundaries of a host's agents hold
version_added: 0.1.0
description:
  - Runs C(agent-sandbox verify) on the host. That starts a test program in each deployed agent's sandbox, the same way
    that the agent starts, and tests every control.
  - Fails if a control is C(broken), or if a required control is C(untested).
  - It needs no policy. It changes no settings and does not disturb running agents, so it also runs in check mode.
  - If the inventory has a policy for the host, the module also fails if an agent is missing, is not in the policy, or
    has other settings, code, secrets or keys than the policy says.
  - Secrets, keys and code that the controller cannot read are listed in the result, and are not compared. The variable
    C(sandbox_root) names the folder that C(code) paths are relative to.
extends_documentation_fragment:
  - aiagent.sandbox.common
  - aiagent.sandbox.common.every_platform
  - aiagent.sandbox.common.only
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Prove one agent
  aiagent.sandbox.verify:
    only: [triage]
  register: proof
"""

RETURN = r"""
agents:
  description: The proof of each agent, by name, with the result of each control. For the evidence behind each result,
    run C(agent-sandbox verify --json) on the host.
  type: dict
  returned: when the probe ran
  sample:
    triage:
      version: 1
      agent: triage
      generation: 3f9c2b7a1d04
      time: "2026-01-05T09:30:00Z"
      passed: true
      controls: {files.read: held, limits.memory: waived}
deployed:
  description: The names of all the host's agents.
  type: list
  elements: str
  returned: when the host answered
expected:
  description: As M(aiagent.sandbox.agent_sandbox_info) returns it.
  type: list
  elements: str
  returned: always
differences:
  description: For each agent that is not deployed as the policy says, the names of the settings, secrets and keys that
    differ. The name V(code) means that the agent's code differs.
  type: dict
  returned: when the host answered
not_compared:
  description: For each agent, the secrets, keys and code that were not compared, because the controller could not read
    them.
  type: dict
  returned: when the host answered
policy_error:
  description: Why the host could not be compared with its policy, or null.
  type: str
  returned: when the host answered
summary:
  description: One line for each agent.
  type: list
  elements: str
  returned: when the probe ran
error_code:
  description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
  type: str
  returned: failure, unless Ansible itself rejected the task or lost the connection
  sample: proof-failed
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cli.installed_program import prove_agents
from ..module_utils._engine.module import run_module


def main() -> None:
    module = AnsibleModule({"only": {"type": "raw"}}, supports_check_mode=True)
    run_module(module, lambda _reconciler: prove_agents(module.params["only"]))


if __name__ == "__main__":
    main()
