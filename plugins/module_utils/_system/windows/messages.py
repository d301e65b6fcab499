"""Frames the messages between the client, the helper, the stub and the gateway: one byte for the kind, then data.

`_model/windows/calls.py` has the types of those that hold JSON.
"""

from __future__ import annotations

import json
import os
from typing import Any

# The first message to the helper: a RunCall to prepare or to start, the words of a query, or a Command.
PREPARE, RUN, QUERY, COMMAND = b"p", b"x", b"q", b"o"
# To the stub or the gateway. An empty INPUT closes the agent's standard input.
CONFIG, INPUT, RESIZE = b"c", b"i", b"r"
# To the caller. It sends more input only after READY, so the helper is always reading and notices when it has gone.
REPLY, OUTPUT, ERRORS, READY = b"a", b"1", b"2", b"y"
CHUNK = 1 << 16


def encode(kind: bytes, value: object) -> bytes:
    return kind + json.dumps(value).encode()


def decode(message: bytes) -> Any:
    """Parse a message from a trusted sender. The helper validates a person's instead."""
    return json.loads(message[1:])


def write_all(fd: int, data: bytes) -> None:
    while data:
        data = data[os.write(fd, data) :]


def write(fd: int, message: bytes) -> None:
    """Write a message after its length, since an anonymous pipe keeps no message boundaries."""
    write_all(fd, len(message).to_bytes(4, "big") + message)


def read(fd: int) -> bytes:
    """Return the next message, or nothing once the other side has gone."""
    return _read(fd, int.from_bytes(_read(fd, 4), "big"))


def _read(fd: int, count: int) -> bytes:
    data = b""
    while len(data) < count:
        if not (chunk := os.read(fd, count - len(data))):
            return b""
        data += chunk
    return data
