"""Carries notes and any number of byte streams over the one port between a virtual machine and its monitor.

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
from collections.abc import Callable, Iterator
from typing import Any

Note = dict[str, Any]

NOTE, DATA, TAKEN, UNWANTED = range(4)
HEADER = struct.Struct("!BBI")
CHUNK, WINDOW = 1 << 16, 4
# The longest is the one with a command's arguments and variables.
LONGEST_NOTE = 32 << 20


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
    def __init__(self, port: int, longest_note: int = CHUNK) -> None:
        self._port, self._longest = port, longest_note
        self._sending = threading.Lock()
        self._windows: dict[int, threading.Semaphore] = {}
        self._unwanted: set[int] = set()
        self._arrived: dict[int, queue.SimpleQueue[bytes]] = {}

    def tell(self, **note: object) -> None:
        self._send(NOTE, 0, json.dumps(note).encode())

    def send_stream(self, number: int, source: int) -> threading.Thread:
        """Closes `source` at its end, or when the other side has stopped reading. The thread ends with it."""
        self._windows[number] = threading.Semaphore(WINDOW)
        return in_thread(self._pump_out, number, source)

    def receive_stream(self, number: int, sink: int) -> threading.Thread:
        """Closes `sink` at the stream's end. The thread ends with it."""
        self._arrived[number] = queue.SimpleQueue()
        return in_thread(self._pump_in, number, sink)

    def end_streams(self) -> None:
        """What has arrived is still written."""
        for arrived in self._arrived.values():
            arrived.put(b"")

    def notes(self) -> Iterator[Note]:
        """Moves the streams meanwhile. Ends when the port closes, and raises ValueError at anything malformed."""
        while header := self._read_exactly(HEADER.size):
            kind, number, length = HEADER.unpack(header)
            if length > (self._longest if kind == NOTE else CHUNK):
                raise ValueError("a frame is too long")
            if len(body := self._read_exactly(length)) < length:
                return
            if kind == NOTE:
                yield _parse_note(body)
            elif kind == DATA and number in self._arrived and self._arrived[number].qsize() < WINDOW:
                self._arrived[number].put(body)
            elif kind in (TAKEN, UNWANTED) and number in self._windows:
                if kind == UNWANTED:
                    self._unwanted.add(number)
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

    def _send(self, kind: int, number: int, body: bytes = b"") -> None:
        # Whoever reads the notes learns that the other side has gone.
        with self._sending, contextlib.suppress(OSError):
            _write_all(self._port, HEADER.pack(kind, number, len(body)) + body)

    def _pump_out(self, number: int, source: int) -> None:
        while True:
            self._windows[number].acquire()
            data = b"" if number in self._unwanted else _read(source, CHUNK)
            self._send(DATA, number, data)
            if not data:
                os.close(source)
                return

    def _pump_in(self, number: int, sink: int) -> None:
        while data := self._arrived[number].get():
            try:
                _write_all(sink, data)
                self._send(TAKEN, number)
            except OSError:
                self._send(UNWANTED, number)
        os.close(sink)


def _parse_note(body: bytes) -> Note:
    try:
        note = json.loads(body)
    except RecursionError:
        note = None
    if not isinstance(note, dict):
        raise ValueError("a note is no mapping")
    return note
