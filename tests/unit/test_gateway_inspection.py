from __future__ import annotations

import contextlib
import ssl

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.inspection import Inspector
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.refusal import MAX_BUFFERED, Refusal
from hypothesis import given
from hypothesis import strategies as st

from .wire import cut, passed_by, real_hello, record

PLACES = st.lists(st.integers(0, 2000), max_size=8)
VERSIONS = st.sampled_from([ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
LISTED = b"GET / HTTP/1.1\r\nHost: listed.example\r\n\r\n"
UNLISTED = LISTED.replace(b"listed", b"evil")


def only_listed(kind, name):
    if name != "listed.example":
        raise Refusal("unlisted", kind=kind, host=name)


def refused(pieces):
    """Return the refusal, and what the server had been sent by then."""
    inspector, sent = Inspector(only_listed), []
    with pytest.raises(Refusal) as caught:
        sent.extend(passed_by(inspector, [piece]) for piece in pieces)
    return caught.value, b"".join(sent)


def in_records(hello, places):
    return b"".join(map(record, cut(hello[5:], places)))


def name_that_openssl_reads(data):
    context, received, names = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO(), []
    context.sni_callback = lambda _socket, name, _context: names.append(name)
    received.write(data)
    with contextlib.suppress(ssl.SSLError):
        context.wrap_bio(received, ssl.MemoryBIO(), server_side=True).do_handshake()
    return names[0] if names else None


@given(VERSIONS, PLACES, PLACES)
def test_a_listed_hello_passes_however_it_is_cut(version, records, packets):
    data, inspector = (
        in_records(real_hello("Listed.Example", version), records) + b"and the rest",
        Inspector(only_listed),
    )
    assert passed_by(inspector, cut(data, packets)) == data
    assert inspector.finished


@given(VERSIONS, PLACES, PLACES)
def test_no_byte_of_an_unlisted_hello_passes_however_it_is_cut(version, records, packets):
    refusal, sent = refused(cut(in_records(real_hello("evil.example", version), records), packets))
    assert (refusal.kind, refusal.host, sent) == ("hello", "evil.example", b"")


def test_a_hello_without_a_name_passes():
    hello = real_hello(None)
    assert Inspector(only_listed).feed(hello) == hello


@pytest.mark.parametrize("version", [0x0300, 0x0301, 0x0305, 0x03FF, 0x0200])
@pytest.mark.parametrize(
    ("kind", "body"),
    [(22, b""), (21, b"\1\x5a"), (20, b"\1"), (23, b"")],
    ids=["empty", "warning", "cipher change", "data"],
)
def test_a_record_that_servers_skip_hides_no_hello(kind, body, version):
    data = record(body, kind, version) + real_hello("evil.example")
    assert refused(cut(data, range(12)))[1] == b""


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), max_size=3))
def test_no_damage_hides_a_name_that_openssl_still_reads(damage):
    hello = bytearray(real_hello("evil.example"))
    assert name_that_openssl_reads(hello) == "evil.example"
    for at, byte in damage:
        hello[at] = byte & 0x7F
    with contextlib.suppress(Refusal):
        assert name_that_openssl_reads(Inspector(only_listed).feed(bytes(hello))) is None


def test_a_hello_with_many_names_is_refused_unread():
    def field(body):
        return len(body).to_bytes(2, "big") + body

    body = (
        bytes(34)
        + b"\0"
        + field(b"\x13\1")
        + b"\1\0"
        + field(b"\0\0" + field(field((b"\0" + field(b"listed.example")) * 2)))
    )
    assert "more than one" in str(refused([record(b"\1\0" + field(body))])[0])


ENDLESS = {
    "hello": (record(b"\1\xff\xff\xff"), record(bytes(1000))),
    "head": (LISTED[:-2], b"a" * 1000),
    "target": (b"GET /", b"a" * 1000),
    "blank lines": (b"", b"\r\n" * 500),
}


@pytest.mark.parametrize("what", ENDLESS)
def test_what_never_ends_is_refused_at_the_limit(what):
    start, more = ENDLESS[what]
    assert "too long" in str(refused([start, *[more] * (MAX_BUFFERED // 1000 + 1)])[0])


DISGUISES = {
    "none": UNLISTED,
    "second request": LISTED + UNLISTED,
    "after a body": LISTED[:-2] + b"Content-Length: 2\r\n\r\nab" + UNLISTED,
    "after an upgrade that the server ignores": LISTED[:-2] + b"Upgrade: x\r\n\r\n" + UNLISTED,
    "after noise": LISTED + b"\0\r\n" + UNLISTED,
    "second Host": LISTED[:-2] + b"hOST: evil.example\r\n\r\n",
    "absolute target": LISTED.replace(b" / ", b" http://evil.example/ "),
    "user in the target": LISTED.replace(b" / ", b" http://listed.example@evil.example/ "),
    "CONNECT": LISTED.replace(b"GET /", b"CONNECT evil.example:443"),
    "blank lines first": b"\r\n\r\n" + UNLISTED,
    "line feeds alone": UNLISTED.replace(b"\r", b""),
    "tabs": UNLISTED.replace(b" ", b"\t"),
    "lower case": UNLISTED.lower(),
    "space before the colon": UNLISTED.replace(b"Host:", b"Host :"),
    "folded": LISTED[:-2] + b" .evil.example\r\n\r\n",
    "word after the version": UNLISTED.replace(b"1.1", b"1.1 x"),
    "signed version": UNLISTED.replace(b"/1.1", b"/+1.1"),
    "carriage return alone": UNLISTED.replace(b"1.1\r\n", b"1.1\r"),
    "no-break spaces": UNLISTED.replace(b" / ", b"\xa0/\xa0"),
    "long method": b"A" * (2 * MAX_BUFFERED) + UNLISTED,
    "long target of another scheme": UNLISTED.replace(b" / ", b" ftp://listed.example/" + b"a" * MAX_BUFFERED + b" "),
}


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("step", [3, 1 << 20])
def test_a_request_for_an_unlisted_site_is_never_completed(disguise, step):
    data = DISGUISES[disguise]
    sent = refused(cut(data, range(max(0, len(data) - 200), len(data), step) if step < len(data) else []))[1]
    assert b"\n" not in sent.partition(b"evil")[2]


# What each client sends before it waits for the server.
OPENINGS = {
    "SSH": b"SSH-2.0-OpenSSH_9.2\r\n",
    "PostgreSQL": b"\0\0\0\x08\x04\xd2\x16\x2f",
    "MySQL": b"\x20\0\0\1\x85\xae\xff\x19" + bytes(28),
    "MySQL, with a length like a TLS record's start": b"\x16\3\0\1\x85\xa6\xff\x19" + bytes(786),
    "MongoDB, with a length like a TLS record's start": b"\x16\3\0\0\1\0\0\0" + bytes(782),
    "Redis": b"*1\r\n$4\r\nPING\r\n",
    "memcached": b"get key\r\n",
    "SMTP": b"EHLO a.example\r\n",
    "git": b"002dgit-upload-pack /a.git\0host=evil.example\0",
    "syslog": b'60 <34>1 - - - - - - "GET / HTTP/1.1" 200\n',
    "HTTP/2": b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    "WebSocket": LISTED[:-2] + b"Upgrade: websocket\r\n\r\n\x81\x80abcd",
    "a request in a body": LISTED[:-2] + b"Content-Length: %d\r\n\r\n" % len(UNLISTED) + UNLISTED,
    "a word with no line's end": b"ping",
    "a long line": b"x" * (3 * MAX_BUFFERED) + b"\n",
}


@pytest.mark.parametrize("protocol", OPENINGS)
@pytest.mark.parametrize("places", [[], range(100)], ids=["whole", "bytewise"])
def test_other_protocols_are_not_held_up(protocol, places):
    assert passed_by(Inspector(only_listed), cut(OPENINGS[protocol], places)) == OPENINGS[protocol]


PARTS = st.sampled_from(
    [LISTED, LISTED[:-2], b"\r\n", b"GET ", b"Content-Length: 3\r\n", b"Upgrade: x\r\n", b"\x16\3\1"]
) | st.binary(max_size=6)


@given(st.lists(PARTS, max_size=6).map(b"".join), PLACES)
def test_no_byte_is_changed_or_lost(data, places):
    inspector = Inspector(only_listed)
    with contextlib.suppress(Refusal):
        assert passed_by(inspector, cut(data, places)) + inspector.pending == data
