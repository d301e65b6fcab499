"""In every tier of the scenario, a service that crashes and a command that is missing fail the deploy."""

from __future__ import annotations

import json

from tests.lab.playbooks import deploy, remove

CRASH = {"command": ["sh", "-c", 'echo "$SANDBOX_NAME gives up"; exit 3'], "service": True}


def test_a_crash_and_a_missing_command_fail_the_deploy(lab):
    deployed = json.loads(lab.run("agent-sandbox status --json").stdout)["agents"]
    policies = [agent["policy"] for agent in deployed if agent["policy"]]
    tiers = {p["isolation"]: {key: p[key] for key in ("isolation", "image", "waive") if key in p} for p in policies}
    agents = {f"crash-{name}": {**tier, **CRASH} for name, tier in tiers.items()}
    agents.update({f"lacks-{name}": {**tier, "command": "nonesuch"} for name, tier in tiers.items()})
    try:
        failed = deploy(lab.name, agents, succeeds=False, sandbox_only=list(agents)).text
    finally:
        remove(lab.name, list(agents), sandbox_purge=True)
    assert tiers
    for name in tiers:
        assert f"crash-{name} is on its new policy, but service.running is broken" in failed
        assert f"crash-{name} gives up" in failed
        assert f"lacks-{name} is on its new policy, but process.command is broken" in failed
