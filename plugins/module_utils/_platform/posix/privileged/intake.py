"""Accepts calls on the helper's socket, which any local account can reach, and shares a pool of readers among them.

This process never reads from a caller and never asks the account database, so nobody can make it wait.
"""

from __future__ import annotations

import contextlib
import resource
import select
import signal
import socket
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from ...._model.errors import SandboxError
from . import call_reader
from .forking import fork, refuse, send_sockets

MOST_WAITING, MOST_READERS, MOST_READERS_EACH, MOST_IDLE_READERS = 512, 32, 4, 4
# Accounts that have not been found in a `users` list get one reader each, and this many between them.
MOST_READERS_FOR_UNKNOWN = 8
# How long a call may wait for a reader.
WAIT_SECONDS = 30
BUSY = SandboxError("the helper has too many unfinished calls. Try again in a moment.", "helper-busy")
SLOW_LOOKUP = SandboxError("the host's account database did not answer in time. Try again, or tell an administrator.")


class _Waiting(NamedTuple):
    caller: socket.socket
    deadline: float


class _Reader:
    """The intake's end of a process that handles one call at a time."""

    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel
        # Whose call it has, or None while it is idle.
        self.uid: int | None = None
        # Kept until the caller is authorised, to tell them if that takes too long.
        self.caller: socket.socket | None = None

    def drop_caller(self) -> None:
        if self.caller:
            self.caller.close()
        self.caller = None


class Intake:
    def __init__(
        self,
        listener: socket.socket,
        helper: socket.socket,
        peer_uid: call_reader.PeerUid,
        answer: call_reader.AnswerQuery,
        is_outdated: Callable[[], bool],
    ) -> None:
        """Readers pass runs on over `helper`. Accepting ends when that closes, or when the program is outdated."""
        self._listener, self._helper, self._peer_uid, self._is_outdated = listener, helper, peer_uid, is_outdated
        self._answer = answer
        self._waiting: dict[int, deque[_Waiting]] = {}
        self._readers: list[_Reader] = []
        # The accounts that were authorised at their last call. This decides only how many readers they get.
        self._known = {0}

    def serve(self) -> None:
        _allow_descriptors(2 * MOST_WAITING)
        # The kernel then reaps the readers.
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        self._start_reader()
        is_accepting = True
        while is_accepting or self._waiting or self._busy():
            watched = [reader.channel for reader in self._readers]
            if is_accepting:
                watched += [self._helper, self._listener]
            readable = select.select(watched, [], [], 0.5 if self._waiting else None)[0]
            for reader in [reader for reader in self._readers if reader.channel in readable]:
                self._read_progress(reader)
            if self._helper in readable or (self._listener in readable and self._is_outdated()):
                is_accepting = False
            elif self._listener in readable:
                self._accept()
            self._expire()
            self._assign()

    def _busy(self) -> list[_Reader]:
        return [reader for reader in self._readers if reader.uid is not None]

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            caller = self._listener.accept()[0]
            uid = self._peer_uid(caller)
            self._waiting.setdefault(uid, deque()).append(_Waiting(caller, time.monotonic() + WAIT_SECONDS))
        if sum(map(len, self._waiting.values())) > MOST_WAITING:
            # Whoever floods the queue loses a place in it, and an unknown account loses before a known one.
            uid = max(self._waiting, key=lambda uid: (len(self._waiting[uid]), uid not in self._known))
            refuse(self._next_caller(uid), BUSY)

    def _next_caller(self, uid: int) -> socket.socket:
        """Take the account's oldest call. Its other calls go behind those of all other accounts."""
        calls = self._waiting.pop(uid)
        caller = calls.popleft().caller
        if calls:
            self._waiting[uid] = calls
        return caller

    def _expire(self) -> None:
        now = time.monotonic()
        for uid in list(self._waiting):
            while uid in self._waiting and self._waiting[uid][0].deadline < now:
                refuse(self._next_caller(uid), BUSY)

    def _assign(self) -> None:
        busy = [reader.uid for reader in self._busy()]
        for uid in list(self._waiting):
            while uid in self._waiting and self._has_room(uid, busy):
                self._give(self._next_caller(uid), uid)
                busy.append(uid)

    def _has_room(self, uid: int, busy: list[int | None]) -> bool:
        # Root can always get in, to prove a deploy or to look around.
        if uid and len(busy) >= MOST_READERS:
            return False
        if uid in self._known:
            return busy.count(uid) < MOST_READERS_EACH
        return uid not in busy and sum(other not in self._known for other in busy) < MOST_READERS_FOR_UNKNOWN

    def _give(self, caller: socket.socket, uid: int) -> None:
        try:
            idle = [reader for reader in self._readers if reader.uid is None]
            reader = idle[0] if idle else self._start_reader(caller)
            send_sockets(reader.channel, caller)
        except OSError:
            refuse(caller, BUSY)
            return
        reader.uid, reader.caller = uid, caller

    def _start_reader(self, *callers: socket.socket) -> _Reader:
        ours, theirs = socket.socketpair()
        inherited = [ours, self._listener, *callers]
        inherited += [call.caller for calls in self._waiting.values() for call in calls]
        inherited += [each for reader in self._readers for each in (reader.channel, reader.caller) if each]
        with theirs:
            fork(lambda: call_reader.serve(theirs, self._helper, self._peer_uid, self._answer), close=inherited)
        self._readers.append(_Reader(ours))
        return self._readers[-1]

    def _read_progress(self, reader: _Reader) -> None:
        try:
            progress = reader.channel.recv(1)
        except OSError:
            progress = b""
        if not progress or reader.uid is None:
            self._forget(reader)
            return
        reader.drop_caller()
        if progress == call_reader.AUTHORISED:
            self._known.add(reader.uid)
            return
        if progress == call_reader.UNAUTHORISED:
            self._known.discard(reader.uid)
        reader.uid = None
        if len(self._readers) - len(self._busy()) > MOST_IDLE_READERS:
            self._forget(reader)

    def _forget(self, reader: _Reader) -> None:
        """The reader is not needed, or it has died, usually because it ran out of time."""
        self._readers.remove(reader)
        reader.channel.close()
        if reader.caller:
            refuse(reader.caller, SLOW_LOOKUP)


def _allow_descriptors(count: int) -> None:
    """launchd starts a job with room for only 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))
