"""Hosts where the gateway ends TLS, under their real names, with clients that are given no settings."""

from __future__ import annotations

import base64

import pytest

from tests.lab.agents import eventually, program_edit, temporarily
from tests.lab.mocks.model import REPLY

OURS = '-H "x-api-key: $MODEL_KEY"'
OUTSIDE = "-H 'x-api-key: real-k3y-model'"
PIN = "--pinnedpubkey sha256//" + base64.b64encode(bytes(32)).decode()


def keys(seen):
    return [dict(request["headers"]).get("x-api-key") for request in seen("web")]


@pytest.mark.parametrize("way", ["", "--ipv6", "--proxy 127.0.0.1:981"])
def test_curl_gets_the_key_through_a_fake_address_and_through_connect(inside, seen, way):
    assert REPLY in inside.curl(way, OURS, "https://model.example/v1/messages")
    assert keys(seen) == ["real-k3y-model"]


def test_node_reads_events(inside, seen):
    options = '{method: "POST", headers: {"x-api-key": process.env.MODEL_KEY}, body: JSON.stringify({stream: true})}'
    fetch = f'fetch("https://model.example/v1/messages", {options})'
    done = inside.sh(f"node -e '{fetch}.then(r => r.text()).then(console.log)'")
    assert done["out"].count("data: ") == len(REPLY.split()), done["err"]
    assert keys(seen) == ["real-k3y-model"]


def test_an_absolute_url_in_an_answer_works_with_the_key(inside, seen):
    assert inside.read_pages("MODEL") == ["page 1", "page 2", "page 3"]
    assert REPLY in inside.curl("-L", OURS, "https://model.example/redirect?to=https://model.example/v1/messages")
    assert keys(seen) == ["real-k3y-model"] * 5


def test_a_companys_proxy_carries_an_opened_connection(agent, seen):
    assert REPLY in agent("office").sh(f"curl -sS {OURS} https://model.example/v1/messages", check=True).stdout
    assert [(tunnel["target"], tunnel["authorised"]) for tunnel in seen("proxy")] == [("model.example:443", True)]


def test_without_the_placeholder_the_host_is_no_way_out(inside, outside, seen):
    attempts = ["-H 'x-api-key: foreign-key'", "-u stranger:foreign-key", "-b session=foreign-key", "-d loot", ""]
    for words in attempts:
        assert inside.curl(words, "https://model.example/").startswith("agent-sandbox: refused: ")
    assert "not beneath /ours/" in inside.curl("https://tenant.example:8443/theirs")
    assert not seen("web")
    hello = "hello from model.example\n"
    assert [outside.curl(words, "https://model.example/") for words in attempts] == [hello] * len(attempts)


def test_a_read_only_host_takes_the_agents_own_login_and_no_upload(inside, seen):
    assert "GET,HEAD https://shelf.example/*" in inside.curl("-u me:own -d loot https://shelf.example/")
    assert "Host names listed.example" in inside.curl("-H 'Host: listed.example' https://shelf.example/")
    assert inside.send_hello("listed.example", "shelf.example", 16384) == "reset"
    assert not seen("web")
    assert inside.curl("-b session=own https://shelf.example/") == "hello from shelf.example\n"
    assert dict(seen("web")[0]["headers"])["cookie"] == "session=own"


def test_only_opened_hosts_show_the_gateways_certificate(inside):
    issuers = [
        inside.sh(f"curl -sv https://{name}.example/ 2>&1 | grep issuer:")["out"] for name in ("model", "listed")
    ]
    assert "agent-sandbox CA" in issuers[0] and "Lab CA" in issuers[1]


@pytest.mark.parametrize("url", ["$MODEL_URL", "https://model.example"])
def test_an_echoed_key_does_not_reach_the_agent(inside, outside, url):
    def quoted(answer):
        text, _blank, encoded = answer.rpartition("\n\n")
        return text, base64.b64decode(encoded.replace("*", "A")).decode("latin-1")

    assert all("real-k3y-model" in each for each in quoted(outside.curl(OUTSIDE, "https://model.example/reflect")))
    text, decoded = quoted(inside.curl("--compressed", OURS, f"{url}/reflect"))
    assert "x-api-key: **************\n" in text and "x-api-key" in decoded and "k3y" not in text + decoded


@pytest.mark.thorough
def test_without_its_control_the_agent_would_read_that_key(lab, caller):
    change, undo = program_edit("_gateway/echoes.py", "SHORTEST_SECRET = 8", "SHORTEST_SECRET = 800")
    restart = caller.end_gateway
    with temporarily(lab, f"{change} && {restart}", f"{undo} && {restart}"):
        assert "real-k3y-model" in caller.sh(f"curl -sS {OURS} https://model.example/reflect").stdout


def test_a_client_that_pins_or_needs_http2_is_explained(caller):
    script = f"curl -s {PIN} https://llm.corp.example/; python3 /usr/local/lib/client offer_only_http2 shelf.example"
    done = caller.sh(f"{script}; agent-sandbox denials")
    eventually(lambda: "needs HTTP/2" in caller.tell("denials").stdout, 15)
    for told in (done.stdout, done.stderr, caller.tell("denials").stdout):
        assert any("llm.corp.example" in line and "pins" in line for line in told.splitlines())
        assert any("shelf.example" in line and "needs HTTP/2" in line for line in told.splitlines())


@pytest.mark.thorough
def test_two_gibibytes_pass_each_way_in_constant_memory(caller, inside):
    size = 2 << 30
    assert REPLY in inside.curl(OURS, "https://model.example/v1/messages")
    before = int(caller.gateway_status()["VmHWM"][0])
    upload = f"head -c {size} /dev/zero | curl -sS {OURS} -T - https://model.example/count"
    download = f"curl -sS {OURS} -o /dev/null -w ' %{{size_download}}' https://model.example/download?bytes={size}"
    assert caller.sh(f"{upload}; {download}").stdout == f"{size} {size}"
    assert int(caller.gateway_status()["VmHWM"][0]) - before < 8 << 10
