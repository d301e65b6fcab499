"""The link between a virtual machine and its monitor, over a real socket."""

from __future__ import annotations

import contextlib
import os
import queue
import socket
import tempfile

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._system.linux.vm_link import (
    CHUNK,
    DATA,
    HEADER,
    MESSAGE,
    WINDOW,
    Link,
    in_thread,
)
from hypothesis import given, settings
from hypothesis import strategies as st

SECONDS = 30


@contextlib.contextmanager
def joined():
    """A pipe's writer, the reader at the link's other end, the sender, and the messages that arrive."""
    ends, messages = socket.socketpair(), queue.SimpleQueue()
    near, far = (Link(end.fileno()) for end in ends)
    (source, writer), (reader, sink) = os.pipe(), os.pipe()
    pumps = [far.receive_stream(0, sink), near.send_stream(0, source)]
    listeners = [in_thread(lambda link=link: list(map(messages.put, link.messages()))) for link in (near, far)]
    with ends[0], ends[1]:
        with open(writer, "wb", buffering=0) as writing, open(reader, "rb") as reading:
            yield writing, reading, near, messages
        for pump in pumps:
            pump.join(SECONDS)
        ends[0].shutdown(socket.SHUT_RDWR)
        for listener in listeners:
            listener.join(SECONDS)


def write_and_close(writing, data):
    with writing:
        writing.write(data)


@settings(max_examples=20)
@given(st.binary(max_size=64), st.integers(0, 20000))
def test_a_stream_arrives_whole_and_ends(part, times):
    with joined() as (writing, reading, _near, _messages):
        in_thread(write_and_close, writing, part * times)
        assert reading.read() == part * times


def test_a_stream_that_nobody_reads_holds_up_no_message():
    with joined() as (writing, reading, near, messages):
        data = os.urandom(CHUNK * WINDOW * 4)
        writer = in_thread(write_and_close, writing, data)
        writer.join(0.2)
        assert writer.is_alive()
        near.send({"signal": 15})
        assert messages.get(timeout=SECONDS) == {"signal": 15}
        assert reading.read() == data


def test_a_reader_that_has_gone_breaks_the_writers_pipe():
    with joined() as (writing, reading, _near, _messages):
        reading.close()
        with pytest.raises(BrokenPipeError):
            for _chunk in range(1000):
                writing.write(bytes(CHUNK))


def messages_from(data, streams=()):
    with tempfile.NamedTemporaryFile(buffering=0) as recording, open(recording.name, "rb") as port:
        recording.write(data)
        link = Link(port.fileno())
        for number, sink in streams:
            link.receive_stream(number, sink)
        return list(link.messages())


def frame(kind, number, body):
    return HEADER.pack(kind, number, len(body)) + body


@pytest.mark.parametrize(
    "data",
    [
        HEADER.pack(MESSAGE, 0, CHUNK + 1),
        frame(MESSAGE, 0, b"[]"),
        frame(MESSAGE, 0, b"[" * CHUNK),
        frame(MESSAGE, 0, b"\xff"),
        frame(DATA, 9, b"x"),
    ],
    ids=["long", "list", "deep", "bytes", "unknown stream"],
)
def test_what_is_malformed_is_refused(data):
    with pytest.raises(ValueError):
        messages_from(data)


def test_a_guest_cannot_fill_the_monitors_memory():
    unread, sink = os.pipe()
    with pytest.raises(ValueError, match="not expected"):
        messages_from(frame(DATA, 1, bytes(CHUNK)) * (WINDOW + 3), [(1, sink)])
    assert os.read(unread, 1) == b"\0"


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3), st.binary(max_size=8))), st.binary(max_size=8))
def test_any_bytes_give_messages_or_one_error(frames, tail):
    with contextlib.suppress(ValueError):
        assert all(
            isinstance(message, dict) for message in messages_from(b"".join(frame(*parts) for parts in frames) + tail)
        )
