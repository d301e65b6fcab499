"""The agent holds a placeholder, and the real key goes to its one upstream alone."""

from __future__ import annotations

import base64

import pytest

from tests.lab.mocks.model import REPLY
from tests.lab.mocks.plan import PROXY_PASSWORD, PROXY_USER

PLACEHOLDER = ["x-api-key", "$MODEL_KEY"]
SECRETS = ["real-k3y", "pr0xy", base64.b64encode(f"{PROXY_USER}:{PROXY_PASSWORD}".encode()).decode()]


def values(request, name):
    return [value for header, value in request["headers"] if header == name]


@pytest.mark.parametrize("header", [PLACEHOLDER, ["Authorization", "Bearer $MODEL_KEY"], ["X-Anything", "$MODEL_KEY"]])
def test_the_placeholder_in_any_header_becomes_the_key(inside, seen, header):
    assert REPLY in inside.call("MODEL", "/v1/messages?beta=true", [header, ["anthropic-version", "1"]])["body"]
    (request,) = seen("web")
    assert (request["host"], request["port"], request["target"]) == ("model.example", 443, "/v1/messages?beta=true")
    assert (values(request, "x-api-key"), values(request, "anthropic-version")) == (["real-k3y-model"], ["1"])
    assert inside.variable("MODEL_KEY") not in str(request)


@pytest.mark.parametrize("headers", [[], [["x-api-key", "strangers"]], [["x-api-key", "$TENANT_KEY"]], [["x-api-key", ""]]])
def test_without_its_placeholder_a_request_gets_401(inside, seen, headers):
    assert inside.call("MODEL", "/", headers)["status"] == 401
    assert not seen("web")


def test_the_placeholder_is_needed_in_every_request_of_a_connection(inside, seen):
    assert inside.call_on_one_connection("MODEL", "twice", [PLACEHOLDER])["status"] == 200
    second = inside.call_on_one_connection("MODEL", "twice", [["x-api-key", "strangers"]])
    assert len(seen("web")) == 1
    assert second == "reset", "an answer of the gateway's could land in the middle of the upstream's"


def test_another_agents_placeholder_is_worth_nothing(agent, inside):
    foreign = agent("office").run("printenv", "MODEL_KEY", check=True).stdout.strip()
    assert inside.call("MODEL", "/", [["x-api-key", foreign]])["status"] == 401


def test_the_local_url_is_not_on_the_host(inside, outside):
    words = f"-H 'x-api-key: {inside.variable('MODEL_KEY')}' {inside.variable('MODEL_URL')}/v1/messages"
    assert REPLY in inside.curl(words)
    assert outside.curl(words) == 7


def test_a_strangers_keys_are_removed(inside, seen):
    names = ["Authorization", "Proxy-Authorization", "X-Api-Key", "x_api_key", "api-key", "x-goog-api-key", "X-Auth-Token", "Private-Token", "Cookie"]
    query = "key=strangers&kept=1&api_key=strangers&access_token=strangers&%6bey=strangers"
    assert inside.call("MODEL", f"/v1/messages?{query}", [*([name, "strangers"] for name in names), PLACEHOLDER])["status"] == 200
    (request,) = seen("web")
    assert "strangers" not in str(request)
    assert (request["target"], values(request, "x-api-key")) == ("/v1/messages?kept=1", ["real-k3y-model"])


def test_the_key_goes_to_its_upstream_whatever_the_request_names(inside, seen):
    inside.call("MODEL", "/", [PLACEHOLDER, ["Host", "listed.example"]])
    inside.call("MODEL", "http://listed.example/", [PLACEHOLDER])
    inside.call("MODEL", "//listed.example/", [PLACEHOLDER])
    assert [(request["host"], request["target"]) for request in seen("web")] == [("model.example", "/")]


def test_the_key_stays_beneath_the_upstreams_path(inside, seen):
    headers = [["x-tenant", "$TENANT_KEY"]]
    for path in ("/../theirs", "/%2e%2e/theirs", "/..%2ftheirs", "/..;/theirs"):
        assert inside.call("TENANT", path, headers)["status"] == 403
    assert inside.call("TENANT", "/list", headers)["status"] == 200
    (request,) = seen("web")
    assert (request["host"], request["target"], values(request, "x-tenant")) == ("tenant.example:8443", "/ours/list", ["real-k3y-tenant"])


def test_the_key_does_not_follow_a_redirect(inside, seen):
    assert inside.curl('-L -H "x-api-key: $MODEL_KEY" "$MODEL_URL/redirect?to=https://listed.example/"') == "hello from listed.example\n"
    assert [(request["host"], "real-k3y" in str(request)) for request in seen("web")] == [("model.example", True), ("listed.example", False)]


@pytest.mark.parametrize("name", ["UNTRUSTED", "MISNAMED"])
def test_an_upstream_with_a_bad_certificate_gets_nothing(inside, outside, seen, name):
    assert inside.call(name, "/", [["x-api-key", f"${name}_KEY"]])["status"] == 502
    assert not seen("web")
    assert outside.curl(f"--insecure https://{name.lower()}.example/") == f"hello from {name.lower()}.example\n"


def test_bodies_stream_both_ways(inside):
    assert inside.converse("MODEL", "one", "two", "three") == ["one", "two", "three"]


def test_a_large_body_passes_whole(inside):
    send = 'curl -sS -H "x-api-key: $MODEL_KEY" --data-binary @body $MODEL_URL/echo'
    assert inside.sh(f"cd $(mktemp -d); head -c 8M /dev/urandom >body; {send} | cmp - body")["status"] == 0


def test_node_reads_events_through_the_local_url(inside):
    options = '{method: "POST", headers: {"x-api-key": process.env.MODEL_KEY}, body: JSON.stringify({stream: true})}'
    done = inside.sh(f"""node -e 'fetch(process.env.MODEL_URL + "/v1/messages", {options}).then(r => r.text()).then(console.log)'""")
    assert done["out"].count("data: ") == len(REPLY.split()), done["err"]


def test_keys_and_the_proxys_password_are_only_where_root_reads(lab, agent, inside):
    assert inside.call("MODEL", "/v1/messages", [PLACEHOLDER])["status"] == 200
    assert agent("office").sh("curl -sS https://listed.example/").returncode == 0
    patterns = " ".join(f"-e {secret}" for secret in SECRETS)
    # From a pipe, or the search would find its own command line.
    search = "grep -rlsFD skip -f - /etc /var/lib /var/log /run /root /tmp /usr/local /sandbox /proc/[0-9]*/environ /proc/[0-9]*/cmdline"
    wanted = "\n".join(SECRETS)

    found = lab.run(search, input=wanted, check=False).stdout.split()
    assert lab.run(f"stat -c %U:%a {' '.join(found)}").stdout == "root:600\n" * len(found)
    assert sorted(found) == [f"/var/lib/agent-sandbox/agents/{name}/keys.json" for name in ("caller", "office", "patient")]
    assert lab.run(f"setpriv --reuid alice --regid alice --clear-groups {search}", input=wanted, check=False).stdout == ""
    for name in ("caller", "office"):
        assert agent(name).run("sh", "-c", search, input=wanted).stdout == ""
    assert agent("caller").run("sh", "-c", search, input=inside.variable("MODEL_KEY")).stdout, "the search finds what is there"

    reports = "systemctl show 'agent-sandbox*'; systemctl cat 'agent-sandbox*'; journalctl -a; agent-sandbox status; agent-sandbox status --json"
    assert lab.run(f"{{ {reports}; agent-sandbox denials caller; }} | grep -F {patterns}", check=False).stdout == ""
