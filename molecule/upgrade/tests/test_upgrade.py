"""A host that an earlier release set up works with this one. It needs the project's git history."""

from __future__ import annotations

import subprocess
from pathlib import Path

import pytest

from tests.lab.agents import Agent
from tests.lab.people import Person
from tests.lab.playbooks import deploy, remove, run_playbook, verify

PROJECT = Path(__file__).parents[3]
RELEASES = {"0.1.0": "c8858dd", "0.2.0": "7b1beb5"}
POLICY = {
    "code": str(PROJECT / "molecule/shared/agent"),
    "command": ["./run.sh"],
    "service": True,
    "secrets": {"TOKEN": "s3cret"},
    "network": {"allow": ["listed.example"], "publish": [8000]},
    "credentials": {"KEY": {"value": "k3y", "upstream": "https://api.example", "url_variable": "URL"}},
}


@pytest.fixture(params=RELEASES)
def worker(request, lab, tmp_path, monkeypatch):
    lab.start("debian12")
    collection = tmp_path / "ansible_collections/aiagent/sandbox"
    collection.mkdir(parents=True)
    subprocess.run(
        ["tar", "-xC", collection],
        input=subprocess.check_output(["git", "-C", PROJECT, "archive", RELEASES[request.param]]),
        check=True,
    )
    lab.wait()
    with monkeypatch.context() as patch:
        patch.setenv("SANDBOX_COLLECTIONS", str(tmp_path))
        deploy(lab.name, {"worker": POLICY, "other": {}})
    agent = Agent(lab, "worker")
    agent.sh('echo "$KEY" >"$SANDBOX_DATA/placeholder"; getent hosts unlisted.example; true', check=True)
    return agent


def test_a_deploy_upgrades_it_and_keeps_what_it_stored(lab, worker):
    deploy(lab.name, {"worker": {**POLICY, "users": ["alice"]}})
    verify(lab.name)
    worker.sh('test "$KEY $TOKEN" = "$(cat "$SANDBOX_DATA/placeholder") s3cret"', check=True)
    assert "unlisted.example" in lab.run("agent-sandbox denials worker").stdout
    assert "serving as" in worker.logs()
    Agent(lab, "other").run("true", check=True)
    Person(lab, "alice", "worker", "~").confined("true")
    assert not deploy(lab.name, {"worker": {**POLICY, "users": ["alice"]}}).changed


def test_it_is_verified_stopped_and_removed_without_a_deploy(lab, worker):
    verify(lab.name)
    run_playbook("aiagent.sandbox.stop", lab.name, {"sandbox_only": "all"})
    assert lab.run(f"pgrep -u {worker.account}", check=False).stdout == ""
    assert worker.run("true").returncode == 125
    run_playbook("aiagent.sandbox.resume", lab.name, {"sandbox_only": "all"})
    assert worker.status()["state"] == "running"
    remove(lab.name, "all")
    assert lab.run(f"ls {worker.data}; find /etc/systemd /usr/local -name '*agent*sandbox*'").stdout == "placeholder\n"
