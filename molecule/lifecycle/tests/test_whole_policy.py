"""A deploy removes the agents that the policy lacks, and verify compares the host with the whole policy."""

from __future__ import annotations

import pytest

from tests.lab.agents import STATE, Agent
from tests.lab.playbooks import deploy_whole, remove, run_playbook, verify


def test_an_agent_taken_out_of_the_policy_is_removed_but_never_by_accident(fresh, worker, policy):
    deploy_whole(fresh.name, {"worker": policy, "other": {}})
    worker.sh('echo kept >"$SANDBOX_DATA/file"', check=True)
    pid = worker.service_pid()

    blank = {"sandbox_agents_a": "", "sandbox_agents_b": "{{ omit }}", "sandbox_agents_c": {"worker": "{{ omit }}"}}
    refused = deploy_whole(fresh.name, None, succeeds=False, **blank).text
    for where in ("sandbox_agents", "sandbox_agents_a", "sandbox_agents_b", "sandbox_agents_c.worker"):
        assert f"- {where}: it is empty or omitted, and the deploy would remove other, worker" in refused
    assert "names wroker, which none" in deploy_whole(fresh.name, {}, sandbox_only="worker,wroker", succeeds=False).text
    foretold = deploy_whole(fresh.name, {}, "--check", "--diff")
    assert foretold.changed and "worker: would be removed" in foretold.text and "s3cret" not in foretold.output
    assert worker.service_pid() == pid

    assert (
        "worker: removed" in deploy_whole(fresh.name, {}, sandbox_only="worker", sandbox_defaults={"purge": True}).text
    )
    assert fresh.run(f"ls {STATE}/agents; cat {worker.data}/file").stdout == "other\nkept\n"
    assert fresh.run(f"id {worker.account} || grep -r s3cret {STATE}", check=False).returncode == 1


@pytest.mark.thorough
def test_verify_fails_on_whatever_differs_from_the_policy(fresh, policy, code):
    credential = {"value": "first-k3y", "upstream": "https://api.example", "url_variable": "URL"}
    policy = {**policy, "service": False, "credentials": {"KEY": credential}}
    deploy_whole(fresh.name, {"worker": policy, "other": {}})
    without_vault = {**policy, "secrets": {**policy["secrets"], "TOKEN": "{{ in_the_vault }}"}}
    passed = verify(fresh.name, sandbox_agents={"worker": without_vault}, sandbox_only="worker").text
    assert "worker: NOT compared with the policy, as the controller cannot read them: secrets.TOKEN" in passed

    (code / "more.py").touch()
    policy["secrets"]["TOKEN"], credential["value"], policy["network"] = (
        "next-s3cret",
        "next-k3y",
        {"deny": ["a.example"]},
    )
    failed = verify(fresh.name, "-vvv", sandbox_agents={"worker": policy, "new": {}}, succeeds=False)
    assert "differs from the policy in: code, keys.KEY for api.example, network.deny, secrets.TOKEN." in failed.text
    assert "The policy has new, but this host does not" in failed.text
    assert "other: It is deployed, but the policy does not list it" in failed.text
    assert "s3cret" not in failed.output and "-k3y" not in failed.output


@pytest.mark.thorough
def test_a_stop_of_all_agents_holds_the_host(fresh, worker, policy):
    assert run_playbook("aiagent.sandbox.stop", fresh.name, {"sandbox_reason": "a leak"}).changed
    assert (
        "under an emergency stop"
        in deploy_whole(fresh.name, {"worker": {**policy, "network": {"publish": [8100]}}, "other": {}}).text
    )
    assert fresh.run(f"journalctl -q -u {worker.unit} | grep serving; ss -Hltn sport 8100", check=False).stdout == ""
    assert "a leak" in worker.run("true").stderr

    assert "This host is held" in fresh.run("agent-sandbox resume worker").stdout
    assert (worker.status()["state"], Agent(fresh, "other").run("true").returncode) == ("running", 125)
    remove(fresh.name, "all", sandbox_purge=True)
    deploy_whole(fresh.name, {"later": {}})
    assert Agent(fresh, "later").run("true").returncode == 125
    assert (
        "is held"
        not in fresh.run(
            "agent-sandbox resume --all && agent-sandbox status && agent-sandbox exec later -- true"
        ).stdout
    )
