"""Makes up a large fleet with a few problems, from what agent_sandbox_info returned for one real host."""

from __future__ import annotations

import json
import random
import tempfile
from pathlib import Path

from .playbooks import run_playbook

FAULTS = {
    "account.unprivileged": "Account agent-{agent} is not as deployed: it is not locked.",
    "files.code": "The code of {agent} on {host} is not as deployed.",
    "process.ipc": "It can find the host's shared memory, which must be refused.",
}


def fleet_like(recording, count, seed=5):
    chance, template = random.Random(seed), json.dumps(recording)
    fleet = {}
    for number in range(count):
        host, result, luck = f"host-{number:04}.corp.example", json.loads(template), chance.random()
        for name, agent in result["agents"].items():
            # Real hosts differ in paths and digests.
            agent["proof"]["controls"][0]["evidence"].append(f"{chance.getrandbits(128):032x} is as deployed")
            targets = {int(chance.paretovariate(0.8)) for _denial in range(10)}
            refusal = {"port": 443, "kind": "connect", "verdict": "refused", "reason": "not in network.allow"}
            agent["denials"] = [
                {**refusal, "host": f"site-{target}.example", "count": chance.randint(1, 30)} for target in targets
            ]
            for control in agent["proof"]["controls"]:
                if control["id"] in FAULTS and chance.random() < 0.004:
                    control.update(result="broken", evidence=[FAULTS[control["id"]].format(agent=name, host=host)])
        if luck < 0.02:
            result = {
                "unreachable": True,
                "msg": f"ssh: connect to host {host} port 22: Connection timed out",
                "expected": result["expected"],
            }
        elif luck < 0.03:
            result["agents"] = {}
        fleet[host] = result
    return fleet


def record(host, expected):
    """What agent_sandbox_info returns for a lab host whose agents, `expected`, match its policy."""
    with tempfile.TemporaryDirectory() as folder:
        tasks = [
            {"aiagent.sandbox.agent_sandbox_info": {"prove": True}, "register": "info"},
            {
                "ansible.builtin.copy": {"content": "{{ info | to_json }}", "dest": f"{folder}/info.json"},
                "delegate_to": "localhost",
            },
        ]
        # Without a policy nothing is compared, so nothing differs.
        run_playbook(tasks, host)
        return {**json.loads(Path(folder, "info.json").read_text()), "expected": sorted(expected)}
