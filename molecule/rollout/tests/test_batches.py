"""Batches, limits and chosen agents, and what a host's failure means for the others."""

from __future__ import annotations

import json

from tests.lab.agents import Agent
from tests.lab.company import artifacts, play
from tests.lab.hosts import Host


def outcomes(outcome):
    results = artifacts(outcome)["sandbox_deploy_results"]
    return {
        host: (result["status"], {name: agent["in_force"] for name, agent in result["agents"].items()})
        for host, result in results.items()
    }


def test_a_rollout_in_batches(tmp_path):
    def roll_out(changes, *options, succeeds=False, **variables):
        pilot = {"command": "sleep infinity", "service": True, "network": {"allow": ["a.example"]}}
        hosts = {
            host: {"sandbox_agents": {"pilot": {**pilot, **changes.get(host, {})}}}
            for host in ("desk-1", "desk-2", "build-1")
        }
        (tmp_path / "pilot.json").write_text(json.dumps({"all": {"hosts": hosts}}))
        inventory = f"--inventory={tmp_path}/pilot.json"
        return play("deploy", inventory, *options, succeeds=succeeds, sandbox_only="pilot", **variables)

    def pids():
        return [Agent(Host(host), "pilot").service_pid() for host in ("desk-1", "desk-2", "build-1")]

    try:
        first = roll_out({}, "--limit=!laptops", sandbox_serial=2, succeeds=True)
        assert first.output.count("PLAY [Confine") == 2
        assert outcomes(first) == dict.fromkeys(("desk-1", "desk-2", "build-1"), ("ok", {"pilot": "new"}))
        before, broken, changed = pids(), {"command": "nonesuch"}, {"environment": {"MODE": "new"}}

        canary = roll_out({"desk-1": broken, "desk-2": changed}, "--limit=desk-*", sandbox_serial=1)
        assert "pilot stays on its last good policy" in canary.text
        assert outcomes(canary) == {"desk-1": ("failed", {"pilot": "previous"})}
        assert pids() == before

        mixed = roll_out({"desk-1": {**broken, "network": {}}, "desk-2": changed}, "--limit=desk-*")
        assert "pilot is stopped, because" in mixed.text
        assert outcomes(mixed) == {"desk-1": ("failed", {"pilot": "none"}), "desk-2": ("ok", {"pilot": "new"})}
        stopped, restarted, untouched = pids()
        assert (stopped, untouched) == (0, before[2])
        assert restarted not in (0, before[1])
    finally:
        play("remove", "--limit=!laptops", sandbox_only="pilot", sandbox_purge=True)


def test_a_mistyped_name_stops_a_rollout_before_its_first_batch():
    for playbook in ("deploy", "remove"):
        refused = play(playbook, "--limit=!laptops", sandbox_only="claude,traige", sandbox_serial=1, succeeds=False)
        assert "names traige, which none of the hosts" in refused.text
        assert refused.output.count("PLAY [") == 1 and not refused.changed


def test_a_named_agent_must_be_somewhere_and_wherever_the_policy_puts_it(tmp_path):
    assert "Proved: 1 agent on 1 host" in play("verify", "--limit=build-1,desk-1", sandbox_only="triage").text
    mistyped = play("verify", "--limit=desk-1", sandbox_only="traige", succeeds=False)
    assert "names traige, which none of the hosts" in mistyped.text
    (tmp_path / "desk.json").write_text(json.dumps({"all": {"hosts": {"desk-1": {"sandbox_agents": {"triage": {}}}}}}))
    lacking = play(
        "verify", f"--inventory={tmp_path}/desk.json", "--limit=build-1,desk-1", sandbox_only="triage", succeeds=False
    )
    assert "The policy has triage, but this host does not" in lacking.text
    assert "NOT proved, because the task failed: desk-1" in lacking.text
