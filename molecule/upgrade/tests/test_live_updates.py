"""Upgrades of this release, and real package updates, on a host whose agent is at work."""

from __future__ import annotations

import contextlib
import subprocess

import pytest

from tests.lab.agents import Agent, eventually, temporarily
from tests.lab.internet import Internet
from tests.lab.people import Person, ask
from tests.lab.playbooks import deploy, run_playbook, verify
from tests.lab.update_images import UPDATED
from tests.lab.upgrades import (
    ECHO_SERVER,
    END_RELAYS,
    gateway_release,
    hang_up,
    hold_model_stream,
    hold_tunnel,
    install_earlier_program,
)

KEY = {"personal": True, "value": "the-teams-k3y", "upstream": "https://model.example", "budget": {"requests": 1000}}
POLICY = {
    "command": ["python3", "-c", ECHO_SERVER, "8000"],
    "service": True,
    "users": ["alice"],
    "files": {"workspaces": ["~/src"], "read": ["/srv/shown"], "hide": ["/srv/shown/hidden"]},
    "network": {"allow": ["echo.example:7"], "approvable": ["approved.example:7"], "publish": [8000]},
    "credentials": {"MODEL_KEY": KEY},
}
CHECKOUT = """git config --global user.name Alice; git config --global user.email alice@lab.example
mkdir -p src/notes; git init -q src/app; git -C src/app commit -q --allow-empty -m Start"""
GATEWAYS = "'agent-sandbox.gateway@*.service'"
ASK_MODEL = 'curl -s -H "Authorization: Bearer $MODEL_KEY" https://model.example/v1/messages'
UPDATE = "DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=a apt-get install -y --reinstall {} 2>&1"
NEEDRESTART_SETTINGS = "/etc/needrestart/conf.d/agent-sandbox.conf"


@pytest.fixture(scope="module")
def worker(lab):
    lab.start("updatable")
    Internet(lab).start()
    lab.run("install -D /dev/null /srv/shown/hidden; apt-get update")
    lab.run(CHECKOUT, user="alice")
    deploy(lab.name, {"worker": POLICY})
    return Agent(lab, "worker")


@pytest.fixture
def alice(lab, worker):
    return Person(lab, "alice", "worker")


@pytest.fixture
def held(lab, alice):
    """Runs with a tunnel and a model's stream, one of root's with a tunnel, and a connection to the published port."""
    root, notes = Person(lab, "root", "worker", "/"), alice.at("~/src/notes")

    def hold(stack):
        runs = [stack.enter_context(each.in_background()) for each in (alice, notes, root)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        visitor = stack.enter_context(subprocess.Popen([*lab.ssh(), "sh"], **pipes))
        hold_tunnel(runs[0])
        hold_model_stream(runs[1])
        hold_tunnel(runs[2])
        hold_tunnel(visitor, "127.0.0.1", 8000)
        return [*runs, visitor]

    return hold


def answers(connections):
    return [ask(each, "still") for each in connections]


def test_an_upgrade_keeps_the_service_and_every_connection(lab, worker, alice, held):
    install_earlier_program(lab)
    service = worker.service_pid()
    with contextlib.ExitStack() as stack:
        connections = held(stack)
        assert deploy(lab.name, {"worker": POLICY}).changed
        verify(lab.name)
        assert not deploy(lab.name, {"worker": POLICY}).changed
        assert answers(connections) == ["still"] * 4
        assert gateway_release(alice) == "earlier"
        assert "unlisted.example" in alice.bare("agent-sandbox denials worker").stdout
    eventually(lambda: gateway_release(alice) == "current")
    assert worker.service_pid() == service


def test_needrestart_after_real_package_updates(lab, worker, alice, held):
    service = worker.service_pid()
    with contextlib.ExitStack() as stack:
        connections = held(stack)
        said = lab.run(UPDATE.format(" ".join(UPDATED))).stdout
        restarted = next(line for line in said.splitlines() if "systemctl restart" in line)
        for unit in ("agent-sandbox.helper.", "agent-sandbox.gateway@worker.", "agent-sandbox-worker.publish-8000."):
            assert unit in restarted, said
        assert f"systemctl restart {worker.unit}" in said.partition("being deferred")[2]
        lab.run("systemctl daemon-reexec")
        assert answers(connections) == ["still"] * 4
        assert "Hello" in alice.at("~/src/notes").confined(ASK_MODEL).stdout
        hang_up(run := connections[0])
        told = run.communicate("git commit -q --allow-empty -m Updated; exit 7\n")[1]
        assert run.returncode == 7, told
    assert alice.bare("git log -1 --format=%s").stdout == "Updated\n"
    assert worker.service_pid() == service
    verify(lab.name)
    eventually(lambda: "gateway@" not in lab.run("needrestart -b -r l -l").stdout)


def test_without_its_settings_needrestart_restarts_the_service(lab, worker):
    service = worker.service_pid()
    with temporarily(lab, f"mv {NEEDRESTART_SETTINGS} /root/saved", f"mv /root/saved {NEEDRESTART_SETTINGS}"):
        lab.run(UPDATE.format("python3.11-minimal"))
    assert worker.service_pid() not in (0, service)


def test_without_kill_mode_a_restart_cuts_connections_and_ends_runs(lab, alice):
    def edit(old, new):
        units = "/etc/systemd/system/agent-sandbox.{gateway@,helper}.service"
        return f"sed -i s/KillMode={old}/KillMode={new}/ {units}; systemctl daemon-reload"

    with temporarily(lab, edit("process", "mixed"), edit("mixed", "process")), alice.in_background() as run:
        hold_tunnel(run)
        lab.run(f"systemctl restart {GATEWAYS}")
        assert ask(run, "still") == "cut"
        lab.run("systemctl restart agent-sandbox.helper.service")
        assert run.wait(60) != 0


def test_a_retiring_gateway_obeys_a_revoked_approval_and_a_removed_key(lab, alice):
    install_earlier_program(lab)
    alice.bare("agent-sandbox allow worker approved.example:7; agent-sandbox key set worker MODEL_KEY", text="own-k3y")
    notes = alice.at("~/src/notes")
    with notes.in_background() as tunnel, notes.in_background() as stream, notes.in_background() as bystander:
        hold_tunnel(tunnel, "approved.example")
        hold_model_stream(stream)
        hold_tunnel(bystander)
        deploy(lab.name, {"worker": POLICY})
        alice.bare("agent-sandbox allow worker --revoke approved.example:7")
        assert answers([tunnel, stream, bystander]) == ["cut", "still", "still"]
        alice.bare("agent-sandbox key remove worker MODEL_KEY")
        assert answers([stream, bystander]) == ["cut", "still"]


def test_a_retiring_gateway_keeps_the_counts_and_gives_way_to_a_new_budget(lab, alice):
    def requests():
        return sum(row["requests"] for row in alice.report("usage")["agents"][0]["used"])

    install_earlier_program(lab)
    before = requests()
    with alice.at("~/src/notes").in_background() as stream:
        hold_model_stream(stream)
        deploy(lab.name, {"worker": POLICY})
        assert "Hello" in alice.confined(ASK_MODEL).stdout
        assert (gateway_release(alice), requests()) == ("earlier", before + 2)
        lowered = {"MODEL_KEY": {**KEY, "budget": {"requests": before + 3}}}
        deploy(lab.name, {"worker": {**POLICY, "credentials": lowered}})
        assert (ask(stream, "still"), gateway_release(alice)) == ("cut", "current")
    assert ["used up" in alice.confined(ASK_MODEL).stdout for _request in range(2)] == [False, True]
    deploy(lab.name, {"worker": POLICY})


def test_an_emergency_stop_ends_what_lingers(lab, worker, held):
    with contextlib.ExitStack() as stack:
        connections = held(stack)
        lab.run(f"systemctl restart {GATEWAYS} agent-sandbox-worker.publish-8000.service agent-sandbox.helper.service")
        assert answers(connections) == ["still"] * 4
        run_playbook("aiagent.sandbox.stop", lab.name, {"sandbox_only": "all"})
        assert lab.run("pgrep -u agent_gateway", check=False).stdout == ""
        assert all(run.wait(60) for run in connections[:3])
    run_playbook("aiagent.sandbox.resume", lab.name, {"sandbox_only": "all"})


def test_an_administrator_can_end_a_retiring_gateway(lab, alice):
    with alice.in_background() as run:
        hold_tunnel(run)
        lab.run(f"systemctl stop {GATEWAYS}")
        assert ask(run, "still") == "still"
        lab.run(END_RELAYS)
        eventually(lambda: ask(run, "still") == "cut")
        hang_up(run)
        hold_tunnel(run)


def test_a_gateway_that_fails_the_new_proof_is_replaced_at_once(lab, worker):
    install_earlier_program(lab, "port in (None, rule.port or DEFAULT_PORT)", "True")
    with Person(lab, "root", "worker", "/").in_background() as run:
        hold_tunnel(run)
        assert "network.names" in worker.broken()
        deploy(lab.name, {"worker": POLICY})
        assert ask(run, "still") == "cut"
        assert worker.broken() == {}
