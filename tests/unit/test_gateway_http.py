from __future__ import annotations

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.exchange import Rewriter
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.http import Head, parse_head
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.refusal import MAX_BUFFERED, Refusal
from hypothesis import given
from hypothesis import strategies as st

from .wire import cut, passed_by

POST = b"POST / HTTP/1.1\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
UPGRADE = b"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n"
FIELDS = st.lists(st.tuples(st.text("abX-_", min_size=1, max_size=5), st.text("a:;,\xe9", max_size=5)), max_size=3)
CHUNKS = st.lists(st.binary(min_size=1, max_size=20) | st.just(POST + b"\r\n") | st.just(b"0\r\n\r\n"), max_size=3)


@st.composite
def requests(draw):
    fields, chunks = draw(FIELDS), draw(CHUNKS)
    if draw(st.booleans()):
        framing, body = (
            ("Transfer-Encoding", "chunked"),
            b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""]),
        )
    else:
        framing, body = ("Content-Length", str(sum(map(len, chunks)))), b"".join(chunks)
    return Head("POST", "/a?b", "HTTP/1.1", [*fields, framing]), body


def marked(head):
    return head._replace(target="/marked")


@given(st.lists(requests(), min_size=1, max_size=3), st.lists(st.integers(0, 600), max_size=10))
def test_every_head_is_rewritten_and_no_body_however_the_stream_is_cut(sent, places):
    stream = b"".join(head.encode() + body for head, body in sent)
    assert passed_by(Rewriter(marked), cut(stream, places)) == b"".join(
        marked(head).encode() + body for head, body in sent
    )


AMBIGUOUS = {
    "length and chunks": POST + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
    "two lengths": POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
    "a signed length": POST + b"Content-Length: +1\r\n\r\n",
    "another encoding": POST + b"Transfer-Encoding: gzip, chunked\r\n\r\n",
    "chunks in HTTP/1.0": CHUNKED.replace(b"1.1", b"1.0"),
    "a space before the colon": POST + b"Content-Length : 1\r\n\r\n",
    "a folded line": POST + b"A: b\r\n c\r\n\r\n",
    "a carriage return in a value": POST + b"A: b\rC: d\r\n\r\n",
    "a line of carriage returns": POST + b"A: b\r\n\r\r\n\r\n",
    "mixed line ends": POST + b"A: b\nContent-Length: 50\r\n\r\n",
    "a NUL": POST + b"A: \0\r\n\r\n",
    "a prefixed size": CHUNKED + b"0x1\r\n",
    "a line feed in an extension": CHUNKED + b"1;a\nb\r\n",
    "a chunk that overruns": CHUNKED + b"1\r\nab\r\n",
    "a request as a trailer": CHUNKED + b"0\r\n" + POST,
    "an endless size": CHUNKED + b"0" * MAX_BUFFERED,
}


@pytest.mark.parametrize("fault", AMBIGUOUS)
def test_what_servers_could_read_in_two_ways_is_refused(fault):
    with pytest.raises(Refusal, match="malformed"):
        Rewriter(marked).feed(AMBIGUOUS[fault])


def test_a_head_typed_by_hand_is_read():
    assert parse_head(b"GET / HTTP/1.0\nHost:  a \n\n") == Head("GET", "/", "HTTP/1.0", [("Host", "a")])


def test_tiny_headers_cannot_multiply_the_memory_that_a_head_takes():
    with pytest.raises(Refusal, match="too many"):
        parse_head(POST + b"a:\r\n" * 8000 + b"\r\n")


def test_trailers_are_checked_and_passed():
    checked, stream = [], CHUNKED + b"0\r\nChecksum: x\r\n\r\n"
    assert Rewriter(lambda head: head, lambda *trailer: checked.append(trailer)).feed(stream) == stream
    assert checked == [("Checksum", "x")]


def test_a_blank_line_after_a_body_is_not_taken_for_a_stalled_request():
    rewriter = Rewriter(marked)
    rewriter.feed(POST + b"Content-Length: 1\r\n\r\na\r\n")
    assert not rewriter.pending
    assert rewriter.feed(POST + b"\r\n").startswith(b"POST /marked ")


OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab"
SWITCH = b"HTTP/1.1 101 Switching\r\n\r\n"
SWITCH_AS_BODY = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(SWITCH), SWITCH)


@pytest.mark.parametrize(
    ("sent", "answered", "steps_aside"),
    [
        (UPGRADE, SWITCH, True),
        (POST + b"\r\n" + UPGRADE, OK + SWITCH, True),
        (UPGRADE, OK, False),
        (UPGRADE, SWITCH_AS_BODY, False),
        (UPGRADE.replace(b"websocket", b"h2c"), SWITCH, False),
        (POST + b"\r\n", SWITCH, False),
    ],
)
def test_only_a_websocket_that_the_server_accepts_ends_the_rewriting(sent, answered, steps_aside):
    rewriter = Rewriter(marked)
    rewriter.feed(sent)
    assert rewriter.answers.feed(answered) == answered
    assert (b"/marked" not in rewriter.feed(POST + b"\r\n")) is steps_aside


@pytest.mark.parametrize("answered", [b"", SWITCH, SWITCH_AS_BODY, b"nonsense\r\n\r\n"])
def test_nothing_follows_a_handshake_whose_own_answer_is_not_known(answered):
    rewriter = Rewriter(marked)
    rewriter.feed(POST + b"\r\n" + UPGRADE)
    rewriter.answers.feed(answered)
    with pytest.raises(Refusal, match="handshake"):
        rewriter.feed(POST + b"\r\n")


def test_an_optional_upgrade_is_declined_whole_and_another_is_refused():
    offer = b"Connection: Upgrade, HTTP2-Settings, keep-alive\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n\r\n"
    assert Rewriter(lambda head: head).feed(POST + offer) == POST + b"Connection: keep-alive\r\n\r\n"
    with pytest.raises(Refusal, match="WebSocket"):
        Rewriter(marked).feed(UPGRADE.replace(b"websocket", b"SPDY/3.1"))


EXCHANGES = [
    (POST, OK),
    (POST, SWITCH_AS_BODY),
    (POST, b"HTTP/1.1 100 Continue\r\n\r\n" + OK),
    (POST, b"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"),
    (POST, b"HTTP/1.1 200\r\nTransfer-Encoding:  chunked\r\n\r\n2\r\nab\r\n0\r\nA: b\r\n\r\n"),
    (b"HEAD / HTTP/1.1\r\n", OK[:-2]),
]


@given(st.lists(st.sampled_from(EXCHANGES), min_size=1, max_size=4), st.lists(st.integers(0, 400), max_size=10))
def test_the_gateway_may_answer_only_once_the_last_answer_has_ended(exchanges, places):
    rewriter, stream = Rewriter(marked), b"".join(answer for _request, answer in exchanges)
    rewriter.feed(b"".join(request + b"\r\n" for request, _answer in exchanges))
    passed = b""
    for piece in cut(stream, places):
        assert not rewriter.may_answer
        passed += rewriter.answers.feed(piece)
    assert (passed, rewriter.may_answer) == (stream, True)


@pytest.mark.parametrize(
    "stream",
    [b"HTTP/1.1 200 OK\nA: b\n\nab", OK.replace(b"Content-Length: 2", b"Transfer-Encoding: chunked") + b" \r\nrest"],
)
def test_an_answer_that_cannot_be_followed_still_arrives(stream):
    rewriter = Rewriter(marked)
    rewriter.feed(POST + b"\r\n")
    assert (rewriter.answers.feed(stream), rewriter.may_answer) == (stream, False)
