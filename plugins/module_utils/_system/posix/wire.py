"""Messages between our processes over Unix sockets: a length, then JSON, with any descriptors attached to the length.

Every run imports this, so it imports little.
"""

from __future__ import annotations

import os
import sys
import time

from ..._model.errors import SandboxError
from .raw_modules import from_json, socket, to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

LENGTH_BYTES, DESCRIPTOR_BYTES = 8, 4
# Three streams and a lifeline.
MOST_DESCRIPTORS = 4
# Linux allows a command line and its environment 2 MiB by default, and macOS 1 MiB.
LONGEST_CALL, MOST_WORDS = 2 << 20, 100_000
SHORTEN = "Pass the rest in a file or on standard input."

TERMINAL_VARIABLES = ("TERM", "COLORTERM")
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
CALLERS_VARIABLES = ("PATH", "PWD", *TERMINAL_VARIABLES, *GIT_VARIABLES)
FIELDS_BEFORE_WORDS = 5 + len(CALLERS_VARIABLES)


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
    length, attached, _flags, _address = channel.recvmsg(
        LENGTH_BYTES, socket.CMSG_LEN(MOST_DESCRIPTORS * DESCRIPTOR_BYTES)
    )
    descriptors = [
        fd for _level, kind, numbers in attached if kind == socket.SCM_RIGHTS for fd in memoryview(numbers).cast("i")
    ]
    try:
        return from_json(_read(channel, int.from_bytes(length, "big"))), descriptors
    except ValueError:
        for fd in descriptors:
            os.close(fd)
        # A process that 0.2.0 started can outlive the upgrade, and sends another encoding.
        raise ConnectionError("the other process belongs to another version of agent-sandbox") from None


def next_status(channel: socket.socket) -> int | None:
    """The wait status that a stub reports for its command, or None if the stub has gone."""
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
    """Reads one frame from an untrusted peer, within `seconds` in all. Raises TooLong, TimeoutError or EOFError."""
    deadline = time.monotonic() + seconds
    try:
        if (length := int.from_bytes(_read(channel, LENGTH_BYTES, deadline), "big")) > longest:
            raise TooLong(length)
        return _read(channel, length, deadline)
    except socket.timeout:  # Before Python 3.10, that is no TimeoutError.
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


class Call:
    """What anybody may send to the helper: words with NULs between them."""

    def __init__(
        self,
        verb: str,
        agent: str,
        directory: str,
        umask: int,
        terminals: list[bool],
        variables: dict[str, str],
        words: list[str],
    ) -> None:
        self.verb, self.agent, self.directory, self.words = verb, agent, directory, words
        self.umask = umask & 0o777
        # For each standard stream, whether it is a terminal.
        self.terminals = terminals
        self.variables = {name: variables[name] for name in CALLERS_VARIABLES if variables.get(name)}

    def encode(self) -> bytes:
        fields = [
            self.verb,
            self.agent,
            self.directory,
            str(self.umask),
            "".join("ft"[is_one] for is_one in self.terminals),
        ]
        fields += [self.variables.get(name, "") for name in CALLERS_VARIABLES]
        return frame(b"\0".join(map(os.fsencode, fields + self.words)))

    @staticmethod
    def read(channel: socket.socket, seconds: float) -> bytes:
        """Reads a call for decode(). Raises SandboxError if it is too long or too slow, and EOFError if it is cut off."""
        try:
            return read_frame(channel, LONGEST_CALL, seconds)
        except TooLong as error:
            raise SandboxError(
                f"the command line takes {error.length} bytes, and the limit is {LONGEST_CALL}. {SHORTEN}"
            ) from None
        except TimeoutError:
            raise SandboxError(f"the call did not arrive within {seconds} seconds. Try again.") from None

    @classmethod
    def decode(cls, data: bytes) -> Call:
        """Raises SandboxError if it has too many words, and ValueError if it is malformed."""
        # Counted before they are split, since a word takes far more memory as an object than on the wire.
        if (count := data.count(b"\0") + 1 - FIELDS_BEFORE_WORDS) > MOST_WORDS:
            raise SandboxError(f"the command line has {count} arguments, and the limit is {MOST_WORDS}. {SHORTEN}")
        if count < 0:
            raise ValueError("malformed")
        verb, agent, directory, umask, terminals, *rest = map(os.fsdecode, data.split(b"\0"))
        if len(terminals) != 3 or len(umask) > 3:
            raise ValueError("malformed")
        variables = dict(zip(CALLERS_VARIABLES, rest))
        return cls(
            verb,
            agent,
            directory,
            int(umask),
            [mark == "t" for mark in terminals],
            variables,
            rest[len(CALLERS_VARIABLES) :],
        )
