#!/usr/bin/python
# Copyright: Contributors to the aiagent.sandbox project
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: agent_sandbox_info
short_description: List a host's agents, with their states and last proofs
version_added: 0.2.0
description:
  - Returns the same information about each agent as C(agent-sandbox status --json). It needs no policy, and changes no
    settings.
  - That includes the agent's last proof, which is the result of testing each of its sandbox's controls on the host.
  - If the inventory has a policy for the host, the module also reports how the deployed agents differ from it.
  - A failed proof does not fail this module. Use M(aiagent.sandbox.verify) for that.
options:
  prove:
    description: Test the agents' controls now. Otherwise the stored results are returned, which is much faster.
    type: bool
    default: false
  denials:
    description: For each agent, also return the 50 destinations that it was refused most often in the last 7 days.
    type: bool
    default: false
  usage:
    description: For each agent, also return the requests and tokens of the last 7 days by person, credential and day,
      and how much of its budgets is used.
    type: bool
    default: false
  bare:
    description: On Linux, also search for known agents that are installed or running outside the sandbox.
    type: bool
    default: false
  activity:
    description: Also return how often each person ran each agent on each of the last 7 days, from the audit trail.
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
    - The status of each agent, by name. Empty on a host that was never deployed to.
    - If an agent could not be read or tested, its C(error) gives the cause, and its other keys may be missing.
  type: dict
  returned: success
  sample:
    triage:
      agent: triage
      state: running
      runs: 0
      halt: null
      job: null
      learning: false
      policy: {service: true}
      proof_age: 5400
      proof:
        time: "2026-01-05T09:30:00Z"
        passed: true
        controls:
          - id: files.temp
            result: held
            required: true
            method: attempted
            evidence: ["It can write its own /tmp."]
expected:
  description: The selected agents that the inventory's policy puts on this host. Null if the host has no policy, or if
    none of the policy can be read.
  type: list
  elements: str
  returned: always
unreadable:
  description: The policy variables that could not be read. Their agents are missing from RV(expected).
  type: list
  elements: str
  returned: success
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
bare:
  description: The agents outside the sandbox under C(found), and what could not be searched under C(gaps).
  type: dict
  returned: with O(bare=true), on Linux
  sample:
    found:
      - {agent: Codex, person: alice, path: /home/alice/bin/codex, processes: 0, is_certain: true, used_by: []}
    gaps:
      - {what: the home of bob, reason: it did not answer in time}
activity:
  description: The C(rows), each with C(day), C(agent), C(person) and C(counts), and C(is_complete). Removed agents are
    included. Null if the host has no audit trail.
  type: dict
  returned: when O(activity=true)
host_halt:
  description: Who stopped all agents on this host, when and why. Null unless such a stop is in force.
  type: dict
  returned: success
platform:
  description: V(Linux), V(Darwin) or V(Windows).
  type: str
  returned: success
error_code:
  description: A stable name for the kind of failure. The collection's C(docs/troubleshooting.md) lists the codes.
  type: str
  returned: failure, unless Ansible itself rejected the task or lost the connection
  sample: needs-root
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cli.installed_program import describe_agents
from ..module_utils._engine.module import run_module


def main() -> None:
    switch = {"type": "bool", "default": False}
    options = {
        "only": {"type": "raw"},
        "prove": switch,
        "denials": switch,
        "usage": switch,
        "activity": switch,
        "bare": switch,
    }
    module = AnsibleModule(options, supports_check_mode=True)
    run_module(module, lambda _reconciler: describe_agents(**{name: module.params[name] for name in options}))


if __name__ == "__main__":
    main()
