from __future__ import annotations

import base64

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.broker import authorise
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.http import Head, error_response, parse_head
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.refusal import Refusal
from hypothesis import given
from hypothesis import strategies as st

from .wire import CREDENTIAL

PLACEHOLDER, KEY = CREDENTIAL.placeholder, CREDENTIAL.key
OURS = [("Host", "api.example"), ("x-api-key", KEY)]


def brokered(*headers, target="/v1/messages", method="POST", carrier=("X-Api-Key", PLACEHOLDER), credential=CREDENTIAL):
    return authorise(Head(method, target, "HTTP/1.1", [("Host", "127.0.0.1:900"), carrier, *headers]), credential)


@pytest.mark.parametrize("value", [PLACEHOLDER, f"Bearer {PLACEHOLDER}", "Basic " + base64.b64encode(f"me:{PLACEHOLDER}".encode()).decode()])
def test_the_placeholder_in_any_header_becomes_the_key(value):
    assert brokered(("Accept", "*/*"), carrier=("X-Any", value)).headers == [*OURS, ("Accept", "*/*")]


def test_the_prefix_and_an_unusual_port_are_sent():
    credential = CREDENTIAL._replace(header="Authorization", prefix="Bearer ", port=8443)
    assert brokered(credential=credential).headers == [("Host", "api.example:8443"), ("Authorization", f"Bearer {KEY}")]


@pytest.mark.parametrize("value", ["", "strangers-key", PLACEHOLDER[:-1], "Basic \xe9", "Basic a"])
def test_without_the_placeholder_it_is_401(value):
    with pytest.raises(Refusal) as caught:
        brokered(carrier=("x-api-key", value))
    answer = error_response(caught.value).decode()
    assert answer.startswith("HTTP/1.1 401 ") and KEY not in answer and PLACEHOLDER not in answer


@pytest.mark.parametrize(
    "name",
    ["Authorization", "X-API-KEY", "x_api_key", "Api-Key", "Cookie", "PRIVATE-TOKEN", "Proxy-Authorization", "X-Auth-Email", "Host", "X-Api-Key-2"],
)
def test_a_strangers_key_is_removed_from_the_headers(name):
    assert brokered((name, "strangers")).headers == OURS


@pytest.mark.parametrize("name", ["Forwarded", "X-Forwarded-Host", "X-Original-URL", "X-Rewrite-URL"])
def test_no_header_sends_the_key_to_another_host_or_path(name):
    assert brokered((name, "elsewhere")).headers == OURS


def test_no_proxy_is_asked_to_drop_the_key_or_the_length():
    assert brokered(("Connection", "Upgrade, x-api-key, Content-Length"), ("Connection", "Host")).headers == [*OURS, ("Connection", "Upgrade")]


def test_a_key_that_is_offered_as_a_websocket_protocol_is_removed():
    offer = ("Sec-WebSocket-Protocol", "realtime, insecure-api-key.strangers")
    assert brokered(offer).headers == [*OURS, ("Sec-WebSocket-Protocol", "realtime")]


@pytest.mark.parametrize("field", ["key=x", "%6bey=x", "access_token=x", "a=1;api_key=x", "token[]=x", "api_key%5B0%5D=x", "key+=x"])
def test_a_strangers_key_is_removed_from_the_query(field):
    assert brokered(target=f"/v1/a?limit=1&{field}").target == "/v1/a?limit=1"


def test_what_only_looks_like_a_key_stays():
    head = brokered(("Idempotency-Key", "1"), target="/v1/a?pageToken=1&author=me&max_tokens=5&keyword=a")
    assert (head.target, head.headers[2:]) == ("/v1/a?pageToken=1&author=me&max_tokens=5&keyword=a", [("Idempotency-Key", "1")])


@pytest.mark.parametrize(
    "target",
    [
        "/",
        "/v10",
        "/v1/../admin",
        "/v1/%2e%2E/admin",
        "/v1/..;/admin",
        "/v1/..\\admin",
        "/v1/..#",
        "//evil.example/v1",
        "http://evil.example/v1",
        "*",
    ],
)
def test_the_key_stays_beneath_the_upstreams_path(target):
    with pytest.raises(Refusal, match="not beneath"):
        brokered(target=target)


@pytest.mark.parametrize("method", ["TRACE", "trace", "TRACK", "CONNECT"])
def test_methods_that_echo_are_refused(method):
    with pytest.raises(Refusal, match="reveal"):
        brokered(method=method)


def test_a_credential_does_not_print_its_key():
    assert KEY not in f"{CREDENTIAL} {[CREDENTIAL]!r}"


NAMES = st.sampled_from(["Host", "x-api-key", "Authorization", "Accept", "Connection"]) | st.text("abk-ey", min_size=1, max_size=6)


@given(st.lists(st.tuples(NAMES, st.sampled_from([PLACEHOLDER, "strangers", "close", ""])), max_size=5), st.text("ab?&=;%6key", max_size=12))
def test_the_upstream_gets_one_host_one_key_and_no_placeholder(headers, rest):
    sent = brokered(*headers, target=f"/v1/{rest}").encode()
    head = parse_head(sent)
    assert (head.values("host"), head.values("x-api-key"), head.values("authorization")) == (["api.example"], [KEY], [])
    assert sent.count(KEY.encode()) == 1 and PLACEHOLDER.encode() not in sent
