"""Deploys to an agent that keeps running. They are slow, so one host has them."""

from __future__ import annotations

import datetime
import time

import pytest
import yaml

from tests.lab.agents import eventually
from tests.lab.mocks.plan import OTHER, PROXY_PASSWORD, PROXY_USER, SITE
from tests.lab.playbooks import deploy, remove

testinfra_hosts = ["ansible://network-12"]

READY = "labdb ready\n"
PLACEHOLDER = [["x-api-key", "$MODEL_KEY"]]
CALL_THE_MODEL = (
    'for turn in $(seq 600); do curl -s -H "x-api-key: $MODEL_KEY" $MODEL_URL/service/v1/messages; sleep 0.2; done'
)


@pytest.fixture
def changing(agent):
    return agent("changing")


@pytest.fixture
def apply(lab):
    return lambda *options, **policy: deploy(lab.name, {"changing": policy}, *options)


def test_no_gateway_runs_before_the_first_use_and_removal_leaves_nothing(lab, changing, apply):
    def traces():
        look = """systemctl list-units --all --plain --no-legend --state=active,failed,activating
            systemctl list-unit-files; find /etc/systemd /run/systemd/system /run/agent-sandbox /var/lib/agent-sandbox
            cat /etc/passwd /proc/1/mountinfo; ss -Hltn"""
        found = [line for line in lab.run(look).stdout.splitlines() if "changing" in line or ":8100" in line]
        return [line for line in found if not line.startswith("/var/lib/agent-sandbox/audit/")]

    apply(network={"allow": ["db.example:5432"], "publish": [8100]})
    changing.run("true", check=True)
    eventually(lambda: changing.gateway_pid() == 0, 15)
    with changing.client() as client:
        assert client.hold("open", "db.example") == READY
        gateway = changing.gateway_pid()
        assert gateway and traces()
        remove(lab.name, "changing", sandbox_purge=True)
    assert traces() == []
    assert lab.run(f"test -e /proc/{gateway}", check=False).returncode == 1


def test_new_rules_and_keys_reach_the_running_agent_and_show_in_no_output(
    lab, internet, outside, changing, apply, seen
):
    def with_key(key, password, **network):
        credential = {
            "value": key,
            "upstream": "https://model.example",
            "header": "x-api-key",
            "url_variable": "MODEL_URL",
        }
        proxy = {
            "url": "http://proxy.example:3128",
            "username": PROXY_USER,
            "password": password,
            "bypass": ["*.example"],
        }
        policy = {"command": ["sh", "-c", CALL_THE_MODEL], "service": True, "credentials": {"MODEL_KEY": credential}}
        output = apply("-vvv", "--diff", network={**network, "upstream_proxy": proxy}, **policy).output
        assert [secret for secret in ("k3y", "pr0xy") if secret in output] == []

    def keys(label):
        requests = [request for request in seen("web") if request["target"].startswith(f"/{label}/")]
        return [dict(request["headers"])["x-api-key"] for request in requests]

    internet.point("denied.example", OTHER)
    outside.listen("127.0.0.1", 11500)
    names = ["kept.example", "revoked.example", "denied.example"]
    with_key("first-k3y", "wrong-pr0xy", allow=[f"{host}:5432" for host in (*names, SITE)])
    service = changing.service_pid()
    with changing.client() as client:
        assert [client.hold(name, name) for name in names] == [READY] * 3
        assert client.greeting("added.example", 5432) == "no such name"
        assert client.greeting(SITE, 5432) == "reset", "the proxy refuses the password"
        assert client.talk("localhost", 11500, "hi") in ("reset", "nothing listens")
        cached = client.resolve("revoked.example")
        client.listen("127.0.0.1", 8100)
        client.call_on_one_connection("MODEL", "kept-alive", PLACEHOLDER)
        assert eventually(lambda: keys("service"))[-1] == "first-k3y"

        allow = [f"{host}:5432" for host in ("kept.example", "denied.example", "added.example", SITE)]
        with_key("second-k3y", PROXY_PASSWORD, allow=allow, deny=[OTHER], host_ports=[11500], publish=[8100])

        client.call_on_one_connection("MODEL", "kept-alive", PLACEHOLDER)
        assert keys("kept-alive") == ["first-k3y", "second-k3y"]
        eventually(lambda: keys("service")[-1] == "second-k3y", 10)
        assert client.ask("kept.example", "still") == "row: still\n"
        assert client.await_end("revoked.example") == client.await_end("denied.example") == "reset"
        assert client.greeting(cached, 5432) == "reset"
        assert client.greeting("added.example", 5432) == client.greeting(SITE, 5432) == READY
        assert client.talk("localhost", 11500, "hi") == "11500 heard hi"
        assert outside.talk("127.0.0.1", 8100, "hi") == "8100 heard hi"
    assert changing.service_pid() == service
    assert eventually(lambda: changing.decisions(host="revoked.example", verdict="ended"), 15)
    assert "k3y" not in lab.run("journalctl -a").stdout


def test_learning_ends_by_itself_and_its_suggestion_deploys(internet, changing, apply):
    def learn_for(seconds):
        until = int(time.time() + seconds)
        learn_until = datetime.datetime.fromtimestamp(until, datetime.timezone.utc).isoformat()
        apply(network={**network, "learn_until": learn_until})
        return until

    network = {"allow": ["kept.example:5432"], "deny": ["secret.example"]}
    started = time.monotonic()
    learn_for(3600)
    deploy_seconds = time.monotonic() - started
    internet.point("inward.example", "127.0.0.1")
    with changing.client() as client:
        assert client.hold("learned", "new.example") == client.hold("listed", "kept.example") == READY
        assert client.curl("https://web.example/") == "hello from web.example\n"
        for name in ("secret.example", "intranet", "db.internal", "printer.local"):
            assert client.greeting(name, 5432) == "no such name"
        assert client.greeting("inward.example", 22) == client.greeting(SITE, 5432) == "reset"
        assert "learn" in changing.tell("status").stdout.lower()
        eventually(lambda: changing.decisions(host="new.example", port=5432, verdict="learned"), 15)

        # Long enough to outlast the deploy, even if the machine gets busier.
        until = learn_for(2 * deploy_seconds + 5)
        assert client.ask("learned", "still") == "row: still\n"
        time.sleep(max(0, until - time.time()))
        assert client.await_end("learned") == "reset"
        assert client.ask("listed", "still") == "row: still\n"
        assert client.greeting("new.example", 5432) == client.greeting("refused.example", 443) == "no such name"
        assert client.greeting("kept.example", 5433) == "reset"
        eventually(lambda: changing.decisions(host="kept.example", port=5433), 15)

        suggestion = yaml.safe_load(changing.tell("denials", "--suggest").stdout)
        suggested = suggestion["sandbox_agents"]["changing"]["network"]["allow"]
        assert not [rule for rule in suggested if rule.startswith("secret.example")]
        apply(network={**network, "allow": network["allow"] + suggested})
        assert client.greeting("new.example", 5432) == client.greeting("kept.example", 5433) == READY
        bodies = client.curl("https://web.example/ https://refused.example/")
        assert bodies == "hello from web.example\nhello from refused.example\n"
        assert "new.example" not in changing.tell("denials", "--suggest").stdout


def test_a_star_means_every_public_name_and_taking_it_away_means_none(changing, apply):
    apply(network={"allow": ["*:5432"]})
    with changing.client() as client:
        assert client.hold("open", "anything.example") == READY
        for name in ("intranet", "db.internal", "printer.local"):
            assert client.greeting(name, 5432) == "no such name"
        assert client.greeting(SITE, 5432) == client.greeting("anything.example", 5433) == "reset"
        apply(network={"allow": []})
        assert client.await_end("open") in ("reset", "closed")
        assert client.greeting("anything.example", 5432) == "no such name"
