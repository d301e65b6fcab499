"""What a faulty agent might do to its own gateway. Every loop is bounded."""

from __future__ import annotations

import contextlib
import os
import random
import resource
import select
import socket
import time
from collections import Counter
from urllib.parse import urlsplit

from streams import ask, get, hello, hold, outcome, read_all, resolve, secure

PROXY = ("127.0.0.1", 981)
QUERY = b"\0\1\1\0\0\1\0\0\0\0\0\0\6listed\7example\0\0\1\0\1"
REQUEST = (
    b"POST http://listed.example/echo HTTP/1.1\r\nHost: listed.example\r\nTransfer-Encoding: chunked\r\n\r\n"
    b"3\r\nabc\r\n0\r\n\r\n"
)


def _parsers():
    """Return each address at which the gateway parses TCP, with valid input for it."""
    broker = urlsplit(os.environ["MODEL_URL"])
    headers = f"x-api-key: {os.environ['MODEL_KEY']}\r\nHost: {broker.netloc}".encode()
    with_placeholder = REQUEST.replace(b"http://listed.example", b"").replace(b"Host: listed.example", headers)
    return {
        "hello": ((resolve("listed.example"), 443), hello("listed.example")),
        "request": ((resolve("listed.example"), 80), REQUEST),
        "proxy": (PROXY, REQUEST),
        "broker": ((broker.hostname, broker.port), with_placeholder),
    }


def _damaged(data, count):
    chance = random.Random(0)
    for _turn in range(count):
        start = chance.randrange(len(data))
        yield data[:start] + chance.randbytes(chance.randrange(4)) + data[start + chance.choice([0, 1, 2, len(data)]) :]


def _say(address, data):
    with socket.create_connection(address) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        read_all(connection)
        return "ended"


def send_damaged(parser, count):
    address, data = _parsers()[parser]
    return Counter(outcome(_say, address, damaged) for damaged in _damaged(data, count))


def send_damaged_lookups(count):
    """Returns how often a sound query was answered in between."""
    with open("/etc/resolv.conf", encoding="ascii") as settings:
        resolver = next(line.split()[1] for line in settings if line.startswith("nameserver")), 53
    looping = QUERY[:12] + b"\xc0\x0c\0\1\0\1"
    answered = 0
    with socket.socket(type=socket.SOCK_DGRAM) as noise, socket.socket(type=socket.SOCK_DGRAM) as sound:
        for packet in [b"", looping, QUERY + bytes(60000), *_damaged(QUERY, count - 3)]:
            noise.sendto(packet, resolver)
            sound.sendto(QUERY, resolver)
            answered += sound.recv(999)[:2] == QUERY[:2]
    return answered


def send_long_head(parser, size):
    address, data = _parsers()[parser]
    with socket.create_connection(address) as connection:
        connection.sendall(data.replace(b"Host:", b"Padding: %s\r\nHost:" % (b"x" * size)))
        return connection.recv(12).decode()


def look_up_many(pattern, count):
    return Counter(outcome(lambda name: resolve(name) and "found", pattern.format(number)) for number in range(count))


def send_without_reading(connections, most):
    """Returns the most that one connection to the echo server took before it pushed back."""
    largest, block = 0, bytes(1 << 16)
    with contextlib.ExitStack() as stack:
        for _connection in range(connections):
            connection, sent = stack.enter_context(socket.create_connection(("echo.example", 7))), 0
            while sent < most and select.select([], [connection], [], 0.1)[1]:
                sent += connection.send(block)
            largest = max(largest, sent)
    return largest


def open_many(count):
    """Returns how many silent connections stay open, and whether an older one still works meanwhile."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    hold("older", "db.example")
    with contextlib.ExitStack() as stack:
        ended, opened = select.poll(), []
        for _connection in range(count):
            with contextlib.suppress(ConnectionResetError):
                opened.append(stack.enter_context(socket.create_connection(PROXY)))
                ended.register(opened[-1], select.POLLIN)
        # Connections are taken in order, so once the last is refused, all have been handled.
        outcome(opened[-1].recv, 1)
        return {"open": len(opened) - len(ended.poll(0)), "older": ask("older", "still")}


def wait_out_timeouts():
    """Leaves some connections idle and others stuck in a head, for longer than the gateway waits for a head."""
    flood = look_up_many("flood.example", 500)
    hold("database", "db.example")
    silent = socket.create_connection(("listed.example", 80))
    idle = {
        "http": socket.create_connection(("listed.example", 80)),
        "https": secure(socket.create_connection(("listed.example", 443)), "listed.example"),
    }
    for connection in idle.values():
        get(connection, "listed.example")
    slow = {parser: (socket.create_connection(address), data) for parser, (address, data) in _parsers().items()}
    for connection, data in slow.values():
        connection.sendall(data[:50])
    # A byte now and then must not buy more time.
    for second in range(34):
        time.sleep(1)
        for connection, data in slow.values():
            if second % 5 == 0 and second < 28:
                outcome(connection.sendall, data[50 + second // 5 :][:1])
    answers = {name: get(connection, "listed.example")[0] for name, connection in {**idle, "silent": silent}.items()}
    return {
        "idle": {"database": outcome(ask, "database", "still"), **answers},
        "slow": {
            parser: "cut" if select.select([connection], [], [], 0)[0] else "open"
            for parser, (connection, _data) in slow.items()
        },
        "flood": flood,
    }
