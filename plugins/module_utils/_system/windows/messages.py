"""What the client, the helper, the stub and the gateway say to each other: one byte for the kind, and then the rest."""

from __future__ import annotations

import json
import os
from typing import Any

# Towards the agent. Empty input ends its standard input.
ORDERS, INPUT, RESIZE = b"o", b"i", b"r"
# Towards the caller, who sends more input only after READY, so that the helper always notices when it has gone.
ANSWER, OUTPUT, ERRORS, READY = b"a", b"1", b"2", b"y"
CHUNK = 1 << 16
# The longest request. An administrator's can hold a whole plan.
LONGEST, LONGEST_FROM_PERSON = 8 << 20, 1 << 20


def encode(kind: bytes, value: object) -> bytes:
    return kind + json.dumps(value).encode()


def decode(message: bytes) -> Any:
    return json.loads(message[1:])


def write_all(fd: int, data: bytes) -> None:
    while data:
        data = data[os.write(fd, data) :]


def write(fd: int, message: bytes) -> None:
    """On a plain pipe, which keeps no borders between messages."""
    write_all(fd, len(message).to_bytes(4, "big") + message)


def read(fd: int) -> bytes:
    """Empty once the other side has gone."""
    return _read(fd, int.from_bytes(_read(fd, 4), "big"))


def _read(fd: int, count: int) -> bytes:
    data = b""
    while len(data) < count:
        if not (chunk := os.read(fd, count - len(data))):
            return b""
        data += chunk
    return data
