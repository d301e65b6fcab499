#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: agent_sandbox_info
short_description: List a host's agents, with their states and last proofs
version_added: 0.2.0
description:
  - Returns what C(agent-sandbox status --json) says of each agent. It needs no policy, and changes no setting.
  - If the host has a policy, it also says how the agents differ from it.
  - It does not fail when a proof does. Use M(aiagent.sandbox.verify) for that.
options:
  prove:
    description: Prove the agents now. Otherwise their last proofs are returned, which takes a fraction of the time.
    type: bool
    default: false
  denials:
    description: Add the 50 hosts that each agent was refused most often in the last 7 days.
    type: bool
    default: false
extends_documentation_fragment:
  - aiagent.sandbox.common
  - aiagent.sandbox.common.every_platform
  - aiagent.sandbox.common.only
author: The aiagent.sandbox developers (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Look at the agents
  aiagent.sandbox.agent_sandbox_info:
  register: info

- name: Go on only if triage runs and was proved within a day
  ansible.builtin.assert:
    that:
      - info.agents.triage.state == 'running'
      - info.agents.triage.proof.passed
      - info.agents.triage.proof_age < 86400
"""

RETURN = r"""
agents:
  description:
    - Each agent by name. Empty on a host that was never deployed.
    - An agent that could not be read or proved has the cause in C(error), and may lack every other key.
  type: dict
  returned: success
  sample:
    triage:
      agent: triage
      state: running
      runs: 0
      halt: null
      learning: false
      policy: {service: true}
      proof_age: 5400
      proof:
        time: "2026-01-05T09:30:00Z"
        passed: true
        controls:
          - {id: files.temp, result: held, required: true, method: attempted, evidence: ["write its own /tmp: worked"]}
expected:
  description: The chosen agents that the inventory's policy puts on this host. Null if the host has no policy, or none of it can be read.
  type: list
  elements: str
  returned: always
unreadable:
  description: The policy's variables that cannot be read, and whose agents RV(expected) therefore lacks.
  type: list
  elements: str
  returned: success
differences:
  description: For each agent that is not deployed as the policy says, the names of the settings, secrets and keys that differ, and V(code).
  type: dict
  returned: when the host answered
not_compared:
  description: For each agent, the secrets, keys and code that the controller could not read.
  type: dict
  returned: when the host answered
policy_error:
  description: Why the host could not be compared with its policy, or null.
  type: str
  returned: when the host answered
host_halt:
  description: The record of the stop of all agents that holds the host, or null.
  type: dict
  returned: success
platform:
  description: V(Linux), V(Darwin) or V(Windows).
  type: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cli.installed_program import describe_agents
from ..module_utils._engine.module import run_module


def main() -> None:
    switch = {"type": "bool", "default": False}
    module = AnsibleModule({"only": {"type": "raw"}, "prove": switch, "denials": switch}, supports_check_mode=True)
    run_module(
        module,
        lambda _reconciler: describe_agents(module.params["only"], module.params["prove"], module.params["denials"]),
    )


if __name__ == "__main__":
    main()
