"""Messages between our processes over Unix sockets: a length, then JSON, with any descriptors attached to the length.

Every run imports this, so it imports little.
"""

from __future__ import annotations

import os
import sys
import time

from .raw_modules import from_json, socket, to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

LENGTH_BYTES, DESCRIPTOR_BYTES = 8, 4
# Three streams, and the socket whose closing kills a stub. Or a gateway's six files.
MOST_DESCRIPTORS = 6

# The caller's variables that a call carries, besides those of _model/setting.py.
# For the git that runs as the person, outside the sandbox.
GIT_VARIABLES = (
    "XDG_CONFIG_HOME",
    "GIT_CONFIG_GLOBAL",
    "EMAIL",
    "GIT_AUTHOR_NAME",
    "GIT_AUTHOR_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
)
# For the person's signing program, which also runs outside: where its key agent is, and where it can ask in a window.
SIGNING_VARIABLES = (
    "SSH_AUTH_SOCK", "SSH_ASKPASS", "GNUPGHOME", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
)  # fmt: skip
CALLERS_VARIABLES = ("PATH", "PWD", *GIT_VARIABLES, *SIGNING_VARIABLES)


def send_descriptors(channel: socket.socket, data: bytes, descriptors: Sequence[int]) -> None:
    numbers = b"".join(fd.to_bytes(DESCRIPTOR_BYTES, sys.byteorder) for fd in descriptors)
    channel.sendmsg([data], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, numbers)] if numbers else [])


def send(channel: socket.socket, message: Mapping[str, object], descriptors: Sequence[int] = ()) -> None:
    data = to_json(message)
    send_descriptors(channel, len(data).to_bytes(LENGTH_BYTES, "big"), descriptors)
    channel.sendall(data)


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """Read a message from root, which is trusted to send the expected type.

    Raise EOFError if the other side has gone, and ConnectionError if what it sent is not JSON.
    """
    room = socket.CMSG_LEN(MOST_DESCRIPTORS * DESCRIPTOR_BYTES)
    length, attached, _flags, _address = channel.recvmsg(LENGTH_BYTES, room)
    if not length:
        raise EOFError
    numbers = b"".join(data for _level, kind, data in attached if kind == socket.SCM_RIGHTS)
    descriptors = list(memoryview(numbers).cast("i"))
    try:
        return from_json(_read(channel, int.from_bytes(length, "big"))), descriptors
    except ValueError:
        for fd in descriptors:
            os.close(fd)
        # A process that 0.2.0 started can outlive the upgrade, and sends another encoding.
        raise ConnectionError("the other process belongs to another version of agent-sandbox") from None


def call_gateway(channel: socket.socket, message: Mapping[str, object] | None) -> None:
    """Send a gateway a message, or with None, only ask for the hash of its config."""
    if message:
        send(channel, message)
    else:
        # Any JSON would crash a gateway of 0.2.0, which a deploy in check mode must leave running.
        channel.shutdown(socket.SHUT_WR)


def next_status(channel: socket.socket) -> int | None:
    """Return the wait status that a stub reports for its command, or None if the stub has gone."""
    try:
        return int(channel.recv(64).split()[-1]) & 0xFFFF
    except (OSError, IndexError, ValueError):
        return None


class TooLong(ValueError):
    def __init__(self, length: int) -> None:
        super().__init__(length)
        self.length = length


def frame(data: bytes) -> bytes:
    return len(data).to_bytes(LENGTH_BYTES, "big") + data


def read_frame(channel: socket.socket, longest: int, seconds: float) -> bytes:
    """Read one frame from an untrusted peer, within `seconds` in all. Raise TooLong, TimeoutError or EOFError."""
    deadline = time.monotonic() + seconds
    try:
        if (length := int.from_bytes(_read(channel, LENGTH_BYTES, deadline), "big")) > longest:
            raise TooLong(length)
        return _read(channel, length, deadline)
    except socket.timeout:  # Before Python 3.10, that is not a TimeoutError.
        raise TimeoutError from None
    finally:
        channel.settimeout(None)


def _read(channel: socket.socket, count: int, deadline: float | None = None) -> bytes:
    data = bytearray()
    while len(data) < count:
        if deadline is not None:
            if (seconds_left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            channel.settimeout(seconds_left)
        if not (chunk := channel.recv(count - len(data))):
            raise EOFError
        data += chunk
    return bytes(data)
