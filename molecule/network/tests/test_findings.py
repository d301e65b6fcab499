"""The journal, `denials` and `why`."""

from __future__ import annotations

import uuid

import pytest
import yaml

from tests.lab.agents import eventually


@pytest.fixture(scope="module")
def office(agent):
    """Its gateway is quiet, so no line is held back."""
    return agent("office")


@pytest.fixture
def word():
    return uuid.uuid4().hex[:8]


def test_each_decision_is_a_line_of_json(internet, office, word):
    listed, unlisted, gone = f"{word}.corp.example", f"{word}.example", f"gone-{word}.corp.example"
    internet.point(gone)
    with office.client() as client:
        client.talk(listed, 443, "")
        client.greeting(client.resolve(listed), 8080)
        client.resolve(unlisted)
        client.send_hello(listed, unlisted, 16384)
        client.plain_requests("listed.example", 80, unlisted)
        client.greeting(gone, 443)
    eventually(lambda: office.decisions(host=gone, kind="connect", verdict="failed"), 15)
    refusal = {"kind": "connect", "verdict": "refused", "host": listed, "port": 8080, "reason": "not in network.allow"}
    assert office.decisions(host=listed, port=8080) == [{"version": 1, "agent": "office", **refusal, "count": 1}]
    assert {line["reason"] for line in office.decisions(host=listed, kind="connect", verdict="allowed")} == {
        "network.allow: *.corp.example"
    }
    assert [(line["kind"], line["verdict"]) for line in office.decisions(host=unlisted)] == [
        (kind, "refused") for kind in ("lookup", "hello", "request")
    ]


def test_a_redirect_to_an_unlisted_host_fails_and_denials_names_it(office, outside, word):
    download = f"curl -sSL https://listed.example/redirect?to=https://cdn-{word}.example/"
    assert office.sh(download).returncode == 6
    assert outside.sh(download)["out"] == f"hello from cdn-{word}.example\n"
    eventually(lambda: f"cdn-{word}.example" in office.tell("denials").stdout, 15)
    assert "not in network.allow" in office.tell("denials").stdout
    assert word not in office.tell("denials", "--since", "tomorrow").stdout


def test_denials_groups_and_counts(office, word):
    with office.client() as client:
        # By one address, or the client might try the other too.
        fake_ip = client.resolve(f"{word}.corp.example")
        assert [client.greeting(fake_ip, 8080) for _attempt in range(7)] == ["reset"] * 7
    eventually(lambda: len(office.decisions(host=f"{word}.corp.example", port=8080)) == 7, 15)
    (line,) = [line for line in office.tell("denials").stdout.splitlines() if word in line]
    assert "7" in line.split()


def test_a_credentials_upstream_is_not_suggested(office, word):
    """With that rule the agent could call it directly, with somebody else's key."""
    assert office.sh(f"curl -s https://model.example/ https://{word}.example/").returncode == 6
    eventually(lambda: word in office.tell("denials", "--suggest").stdout, 15)
    suggestion = yaml.safe_load(office.tell("denials", "--suggest").stdout)
    assert "model.example" not in suggestion["sandbox_agents"]["office"]["network"]["allow"]


@pytest.mark.parametrize(
    ("target", "status", "rule"),
    [
        ("a.b.corp.example", 0, "*.corp.example"),
        ("git.corp.example:22", 0, "git.corp.example:22"),
        ("https://alternative.example:8443/some/path", 0, "alternative.example:8443"),
        ("203.0.113.130:5432", 0, "203.0.113.128/25"),
        ("localhost:11434", 0, "host_ports"),
        ("corp.example", 1, "not in network.allow"),
        ("listed.example:8080", 1, "not in network.allow"),
        ("a.hr.corp.example", 1, "*.hr.corp.example"),
        ("/usr/bin/curl", 0, "/usr"),
        ("/home/alice", 1, "files."),
    ],
)
def test_why_names_the_rule(caller, target, status, rule):
    done = caller.tell("why", target, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    assert rule in done.stdout
