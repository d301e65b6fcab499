"""Carries messages and any number of byte streams over the one port between a virtual machine and its monitor.

Each stream has a window of its own, so one that nobody reads holds up neither the others nor a signal.
The monitor's end trusts nothing that arrives.
"""

from __future__ import annotations

import contextlib
import json
import os
import queue
import select
import struct
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

# The kinds of frame. WRITTEN and CLOSED each acknowledge one DATA frame; CLOSED says that its reader has gone.
MESSAGE, DATA, WRITTEN, CLOSED = range(4)
HEADER = struct.Struct("!BBI")
CHUNK, WINDOW = 1 << 16, 4
# The longest is the one with a command's arguments and variables.
LONGEST_MESSAGE = 32 << 20


def in_thread(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


# A caller's pipe is shared with others, so it is used in whichever mode they have left it.
def _read(fd: int, count: int) -> bytes:
    while True:
        try:
            return os.read(fd, count)
        except BlockingIOError:
            select.select([fd], [], [])
        except OSError:
            return b""


def _write_all(fd: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(fd, data) :]
        except BlockingIOError:
            select.select([], [fd], [])


class Link:
    def __init__(self, port: int, longest_message: int = CHUNK) -> None:
        self._port, self._longest = port, longest_message
        self._sending = threading.Lock()
        self._windows: dict[int, threading.Semaphore] = {}
        self._closed: set[int] = set()
        self._received: dict[int, queue.SimpleQueue[bytes]] = {}

    def send(self, message: Mapping[str, object]) -> None:
        self._send_frame(MESSAGE, 0, json.dumps(message).encode())

    def send_stream(self, number: int, source: int) -> threading.Thread:
        """Send from `source` in a thread, and close it at its end or when the other side has stopped reading."""
        self._windows[number] = threading.Semaphore(WINDOW)
        return in_thread(self._pump_out, number, source)

    def receive_stream(self, number: int, sink: int) -> threading.Thread:
        """Write the stream to `sink` in a thread, and close that at the stream's end."""
        self._received[number] = queue.SimpleQueue()
        return in_thread(self._pump_in, number, sink)

    def end_streams(self) -> None:
        """End every received stream, after what has already arrived."""
        for received in self._received.values():
            received.put(b"")

    def messages(self) -> Iterator[Any]:
        """Yield messages, and move the streams, until the port closes. Raise ValueError at anything malformed."""
        while header := self._read_exactly(HEADER.size):
            kind, number, length = HEADER.unpack(header)
            if length > (self._longest if kind == MESSAGE else CHUNK):
                raise ValueError("a frame is too long")
            if len(body := self._read_exactly(length)) < length:
                return
            if kind == MESSAGE:
                yield _parse_message(body)
            elif kind == DATA and number in self._received and self._received[number].qsize() < WINDOW:
                self._received[number].put(body)
            elif kind in (WRITTEN, CLOSED) and number in self._windows:
                if kind == CLOSED:
                    self._closed.add(number)
                self._windows[number].release()
            else:
                raise ValueError("a frame was not expected")

    def _read_exactly(self, count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            if not (chunk := _read(self._port, count - len(data))):
                return b""
            data += chunk
        return bytes(data)

    def _send_frame(self, kind: int, number: int, body: bytes = b"") -> None:
        # Whoever reads the messages learns that the other side has gone.
        with self._sending, contextlib.suppress(OSError):
            _write_all(self._port, HEADER.pack(kind, number, len(body)) + body)

    def _pump_out(self, number: int, source: int) -> None:
        while True:
            self._windows[number].acquire()
            data = b"" if number in self._closed else _read(source, CHUNK)
            self._send_frame(DATA, number, data)
            if not data:
                os.close(source)
                return

    def _pump_in(self, number: int, sink: int) -> None:
        while data := self._received[number].get():
            try:
                _write_all(sink, data)
                self._send_frame(WRITTEN, number)
            except OSError:
                self._send_frame(CLOSED, number)
        os.close(sink)


def _parse_message(body: bytes) -> object:
    try:
        message = json.loads(body)
    except RecursionError:
        message = None
    if not isinstance(message, dict):
        raise ValueError("a message is not an object")
    return message
