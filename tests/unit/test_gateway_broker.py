from __future__ import annotations

import base64

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.http import Head, error_response, parse_head
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.key_broker import (
    answer_header,
    authorise,
    check_trailer,
)
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.refusal import Refusal
from hypothesis import given
from hypothesis import strategies as st

from .wire import CREDENTIAL

PLACEHOLDER, KEY = CREDENTIAL.placeholder, CREDENTIAL.key
OURS = [("Host", "api.example"), ("x-api-key", KEY)]


def brokered(*headers, target="/v1/messages", method="POST", carrier=("X-Api-Key", PLACEHOLDER), credential=CREDENTIAL):
    return authorise(Head(method, target, "HTTP/1.1", [("Host", "127.0.0.1:900"), carrier, *headers]), credential)


@pytest.mark.parametrize(
    "value", [PLACEHOLDER, f"Bearer {PLACEHOLDER}", "Basic " + base64.b64encode(f"me:{PLACEHOLDER}".encode()).decode()]
)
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


def refusal_of(*headers, **options):
    with pytest.raises(Refusal) as caught:
        brokered(*headers, **options)
    answer = error_response(caught.value).decode()
    assert answer.startswith("HTTP/1.1 403 ") and "strangers" not in answer
    return answer


@pytest.mark.parametrize(
    "name",
    [
        "Authorization",
        "X-API-KEY",
        "x_api_key",
        "Api-Key",
        "PRIVATE-TOKEN",
        "Proxy-Authorization",
        "X-Auth-Email",
        "X-Api-Key-2",
        "X-BackEnd-Key",
    ],
)
def test_a_foreign_key_in_a_header_or_trailer_is_refused_by_name(name):
    assert f"the header {name} could carry" in refusal_of((name, "strangers"))
    with pytest.raises(Refusal, match=name):
        check_trailer(name, "strangers", CREDENTIAL)


@pytest.mark.parametrize("name", ["X-Tenant", "x_tenant"])
def test_the_credentials_own_header_is_refused_whatever_its_name(name):
    assert name in refusal_of((name, "strangers"), credential=CREDENTIAL._replace(header="x-tenant"))


@pytest.mark.parametrize(
    "header",
    [
        *((name, "elsewhere") for name in ("Forwarded", "X-Forwarded-Host", "X-Original-URL", "X-Rewrite-URL", "Host")),
        ("Connection", "Upgrade, X-Api-Key"),
        ("Connection", "Content-Length"),
        ("Sec-WebSocket-Protocol", "realtime, insecure-api-key.strangers"),
        ("Sec-WebSocket-Protocol", "token, strangers"),
        ("Sec-WebSocket-Protocol", f"token, {PLACEHOLDER}, token, strangers"),
        ("Cookie", "route=1; session=strangers"),
        ("Cookie", "route=1 session=strangers"),
        ("Cookie", f"a={PLACEHOLDER}; session=strangers"),
    ],
)
def test_a_header_that_could_reroute_the_key_or_hide_another_is_refused(header):
    assert header[0].lower() in refusal_of(header).lower()


@pytest.mark.parametrize(
    "field",
    [
        "key=color",
        "%6bey=x",
        "access_token=x",
        "a=1;api_key=x",
        "token[]=x",
        "api_key%5B0%5D=x",
        "key+=x",
        "apiKey=x",
        "statuspage_token=x",
    ],
)
def test_a_query_field_that_could_be_a_key_is_refused_by_name(field):
    name = field.rpartition(";")[2].partition("=")[0]
    assert f"the query field {name} could carry" in refusal_of(target=f"/v1/a?limit=1&{field}")


HARMLESS = [
    ("Idempotency-Key", "1"),
    ("npm-auth-type", "web"),
    ("Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ=="),
    ("Sec-WebSocket-Protocol", "realtime,v2"),
    ("Connection", "TE, keep-alive"),
    ("Cookie", "AWSALB=a/b+c=; __cf_bm=d"),
    ("X-Forwarded-For", "192.0.2.7"),
    ("Authorization", ""),
    ("X-Note", f"my key is {PLACEHOLDER}"),
]


@pytest.mark.parametrize(
    "query",
    [
        "",
        "sort_key=name&sortKey=a",
        "pageToken=1&nextPageToken=2&page_token=3",
        "author=me&max_tokens=5&keyword=a",
        "key=&&a",
        f"q={PLACEHOLDER}",
    ],
)
def test_what_is_harmless_arrives_as_it_was_written(query):
    head = brokered(*HARMLESS, target=f"/v1/a?{query}")
    assert (head.target, head.headers) == (f"/v1/a?{query}", [*OURS, *HARMLESS])


def test_the_placeholder_may_be_in_several_places_and_so_may_the_agents_others():
    places = [
        ("Authorization", "Bearer other-placeholder"),
        ("X-Goog-Api-Key", PLACEHOLDER),
        ("Cookie", f"a={PLACEHOLDER}; route=1"),
    ]
    head = authorise(
        Head("GET", f"/v1/a?key={PLACEHOLDER}&alt=sse", "HTTP/1.1", places), CREDENTIAL, ["other-placeholder"]
    )
    assert (head.target, head.headers) == ("/v1/a?alt=sse", [*OURS, ("Cookie", "route=1")])


def test_the_placeholder_in_the_query_is_enough():
    head = brokered(carrier=("Accept", "*/*"), target=f"/v1/a?key={PLACEHOLDER}")
    assert (head.target, head.values("x-api-key")) == ("/v1/a", [KEY])


@pytest.mark.parametrize("offer", [f"realtime, api-key.{PLACEHOLDER}", f"token, {PLACEHOLDER}, realtime"])
def test_the_placeholder_as_a_websocket_protocol_leaves_the_others(offer):
    assert brokered(carrier=("Sec-WebSocket-Protocol", offer)).headers == [
        *OURS,
        ("Sec-WebSocket-Protocol", "realtime"),
    ]


def test_a_key_that_is_a_cookie_shares_its_header():
    credential = CREDENTIAL._replace(header="Cookie", prefix="id=")
    assert brokered(carrier=("Cookie", f"route=1; id={PLACEHOLDER}"), credential=credential).values("cookie") == [
        f"id={KEY}; route=1"
    ]


@pytest.mark.parametrize("cookie", ["AWSALB=a/b", "session=made-up", "route=a b", "made-up"])
def test_a_client_is_given_only_the_cookies_that_it_may_return(cookie):
    name, value = answer_header("set-cookie", f"{cookie}; Path=/")
    if name == "set-cookie":
        assert brokered(("Cookie", cookie)).values("cookie") == [cookie]
    else:
        assert name == "Agent-Sandbox-Withheld-Cookie" and "made-up" not in value
        refusal_of(("Cookie", cookie))


@pytest.mark.parametrize(
    "target",
    [
        "/",
        "/v10",
        "/v1/../admin",
        "/v1/%2e%2E/admin",
        "/v1/%252e%252e/admin",
        "/v1/..%20/admin",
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


NAMES = st.sampled_from(["x-api-key", "Authorization", "Accept", "Connection", "Cookie"]) | st.text(
    "abk-ey", min_size=1, max_size=6
)
HEADERS = st.lists(st.tuples(NAMES, st.sampled_from([PLACEHOLDER, "strangers", "close"])), max_size=3)
QUERIES = st.lists(st.sampled_from(["key", "sort_", "%6b", "ey", "a", "?", "&", "=", ";"]), max_size=8).map("".join)


@given(HEADERS, QUERIES)
def test_a_request_is_refused_or_arrives_with_only_its_placeholder_swapped(headers, query):
    try:
        sent = brokered(*headers, target=f"/v1/?{query}").encode()
    except Refusal:
        return
    head = parse_head(sent)
    assert (head.target, head.headers) == (
        f"/v1/?{query}",
        [*OURS, *(header for header in headers if header[1] != PLACEHOLDER)],
    )
    assert (head.values("x-api-key"), head.values("authorization"), head.values("cookie")) == ([KEY], [], [])
