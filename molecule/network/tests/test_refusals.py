"""`why` and `denials` inside a sandbox, and the hosts that a run's end names."""

from __future__ import annotations

import uuid

import pytest

from tests.lab.agents import eventually, program_edit, temporarily


@pytest.fixture
def name():
    return f"{uuid.uuid4().hex[:8]}.example"


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("why a.corp.example", 0, "network.allow: *.corp.example"),
        ("why caller https://listed.example:8080/a", 1, 'add "listed.example:8080" to network.allow'),
        ("why model.example", 0, "credentials.MODEL_KEY"),
        ("why /home/alice/diary", 1, "files.personal"),
        ("why office listed.example", 1, "only about itself"),
        ("denials office", 1, "only about itself"),
        ("stop --all", 1, "only outside the sandbox"),
        ("exec caller -- true", 1, "only outside the sandbox"),
    ],
)
def test_the_command_inside(inside, words, status, text):
    done = inside.sh(f"agent-sandbox {words} 2>&1")
    assert done["status"] == status and text in done["out"]


def test_an_agent_sees_its_own_denials_and_they_outlast_the_gateway(lab, agent, name):
    closed = agent("closed")
    closed.sh(f"getent hosts {name}")
    lab.run(closed.end_gateway)
    assert f'add "{name}" to network.allow' in closed.sh("agent-sandbox denials", check=True).stdout
    assert name not in agent("caller").sh("agent-sandbox denials", check=True).stdout


def told_about_address(internet, office, name):
    """Return all that the agent can learn about a name that resolves to a denied address."""
    host = name.replace(".", ".corp.")
    internet.point(host, "203.0.113.53")
    request = f"curl -s --proxy http://127.0.0.1:981 --proxytunnel https://{host}/"
    return office.sh(f"{request}; agent-sandbox why {host}; agent-sandbox denials").stdout


def test_only_the_log_has_the_address_that_a_name_was_refused_for(internet, agent, name):
    office = agent("office")
    told = told_about_address(internet, office, name)
    assert "an address that the policy does not allow" in told
    assert [secret for secret in ("203.0.113.53", "proxy.example", "pr0xy", "real-k3y") if secret in told] == []
    eventually(lambda: "203.0.113.53" in office.tell("denials").stdout, 15)


@pytest.mark.thorough
def test_without_its_control_the_agent_would_learn_that_address(lab, internet, agent, name):
    office = agent("office")
    change, undo = program_edit("_gateway/refusal.py", "told or reason", "reason")
    restart = office.end_gateway
    with temporarily(lab, f"{change} && {restart}", f"{undo} && {restart}"):
        assert "203.0.113.53" in told_about_address(internet, office, name)


def test_a_runs_end_names_what_was_refused_in_it_and_the_next_is_silent(agent, name):
    closed = agent("closed")
    done = closed.sh(f"getent hosts {name} {name} 203.0.113.9; curl -s http://203.0.113.10:8080/; echo out; exit 3")
    assert (done.returncode, done.stdout) == (3, "out\n")
    first, second = done.stderr.splitlines()
    assert first == f"agent-sandbox: closed was refused {name}, 203.0.113.10:8080 during this run."
    assert name in closed.host.run(second.partition(": ")[2]).stdout
    assert closed.sh("agent-sandbox why other.example").stderr == ""


@pytest.mark.thorough
def test_a_flood_that_the_log_holds_back_still_ends_in_one_short_note(agent, name):
    done = agent("closed").sh(f"getent hosts $(seq -f '%g.{name}' 300); agent-sandbox denials")
    assert done.stdout.startswith(f"300.{name}") and len(done.stdout.splitlines()) < 70
    assert done.stderr.count(name) == 5 and "and more" in done.stderr
