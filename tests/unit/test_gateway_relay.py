"""Real sockets, in pairs on loopback. The test turns the loop itself."""

from __future__ import annotations

import contextlib
import os
import random
import socket

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.inspection import Inspector
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.loop import Loop
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.refusal import Refusal
from ansible_collections.aiagent.sandbox.plugins.module_utils._gateway.relay import Flow, Pipes, Tunnel, reset

DATA = random.Random(0).randbytes(3 << 20)
MOST_TURNS = 2000


def socket_pair():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        pair = socket.create_connection(listener.getsockname()), listener.accept()[0]
    for end in pair:
        end.setblocking(False)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 128 << 10)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 << 10)
    return pair


class Bench:
    def __init__(self):
        (self.client, self.near), (self.far, self.server) = socket_pair(), socket_pair()
        self.loop, self.pipes, self.closings = Loop(), Pipes(), []

    def open(self, through=None):
        outward, inward = Flow(self.near, self.far, self.pipes, through), Flow(self.far, self.near, self.pipes)
        self.tunnel = Tunnel(self.loop, outward, inward, self.closings.append)
        return self

    def fill(self, sender):
        """Send until the socket takes no more, and return how much it took."""
        sent = idle = 0
        while idle < 10 and sent < len(DATA):
            self.loop.turn(0.001)
            try:
                sent, idle = sent + sender.send(DATA[sent:]), 0
            except BlockingIOError:
                idle += 1
        return sent

    def carry(self, sender, data, receiver):
        """Send, half-close, and return everything that arrives."""
        received, left = bytearray(), memoryview(data)
        for _turn in range(MOST_TURNS):
            with contextlib.suppress(BlockingIOError):
                if left is not None and not (left := left[sender.send(left) :]):
                    sender.shutdown(socket.SHUT_WR)
                    left = None
            self.loop.turn(0.001)
            with contextlib.suppress(BlockingIOError):
                if not (piece := receiver.recv(1 << 20)):
                    return bytes(received)
                received += piece
        raise TimeoutError("the stream did not end")


@pytest.fixture(params=["splice", "copy"])
def bench(request, monkeypatch):
    if request.param == "copy":
        monkeypatch.delattr(os, "splice", raising=False)  # As in Python 3.9.
    elif not hasattr(os, "splice"):
        pytest.skip("this Python has no splice")
    made = Bench()
    yield made
    made.tunnel.close()
    made.client.close()
    made.server.close()


def refuse_all(kind, name):
    raise Refusal("unlisted", kind=kind, host=name)


@pytest.mark.parametrize("client_first", [True, False])
def test_each_direction_outlives_the_others_half_close(bench, client_first):
    first, second = (bench.open().client, bench.server)[:: 1 if client_first else -1]
    assert bench.carry(first, DATA, second) == DATA
    assert bench.closings == []
    assert bench.carry(second, DATA[::-1], first) == DATA[::-1]
    assert (bench.closings, bench.near.fileno(), bench.far.fileno()) == ([None], -1, -1)


@pytest.mark.parametrize(
    "head", [None, b"PUT / HTTP/1.1\r\nContent-Length: 9999999\r\n\r\n"], ids=["plain", "filtered"]
)
def test_a_slow_reader_holds_the_sender_back_and_loses_nothing(bench, head):
    bench.open(head and Inspector(refuse_all)).client.send(head or b"")
    sent = bench.fill(bench.client)
    assert sent < len(DATA) and bench.tunnel.outward.blocked
    assert bench.carry(bench.client, DATA[sent:], bench.server) == (head or b"") + DATA


def test_a_blocked_direction_does_not_block_the_other(bench):
    bench.open().fill(bench.client)
    assert bench.carry(bench.server, b"answer", bench.client) == b"answer"


def test_bytes_left_in_a_closed_tunnel_never_reach_the_next(bench):
    bench.open().fill(bench.client)
    bench.tunnel.close(broken=True)
    other = Bench()
    other.pipes = bench.pipes
    with other.open().client, other.server:
        assert other.carry(other.client, b"mine", other.server) == b"mine"
        other.tunnel.close()


def test_a_reset_is_passed_on_as_a_reset(bench):
    reset(bench.open().server)
    with pytest.raises(ConnectionError):
        bench.carry(bench.client, b"", bench.client)
    assert bench.closings == [None]


def test_a_refusal_resets_both_sides(bench):
    with pytest.raises(ConnectionResetError):
        bench.open(Inspector(refuse_all)).carry(
            bench.client, b"GET / HTTP/1.1\r\nHost: evil.example\r\n\r\n", bench.server
        )
    with pytest.raises(ConnectionResetError):
        bench.client.recv(1)
    assert [refusal.host for refusal in bench.closings] == ["evil.example"]


def test_what_follows_urgent_data_arrives(bench):
    bench.open().client.send(b"before")
    bench.client.send(b"!", socket.MSG_OOB)
    assert bench.carry(bench.client, b"after", bench.server).replace(b"!", b"") == b"beforeafter"


def test_a_half_close_on_held_bytes_does_not_pass_for_a_whole_stream(bench):
    data = b"\x16ab"
    with contextlib.suppress(ConnectionResetError):
        assert bench.open(Inspector(refuse_all)).carry(bench.client, data, bench.server) == data
