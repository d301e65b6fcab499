"""Who is calling the helper, and the pipe to them."""

from __future__ import annotations

import contextlib
import hashlib
import queue
import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

from ...._model.errors import SandboxError
from ...._model.windows import layout
from ...._state.manifest import agent_names
from ...._system.windows import messages, security
from ...._system.windows.pipes import Pipe
from ...._system.windows.tokens import Token
from .child_process import Child
from .user_sids import user_sid

PATIENCE_SECONDS = 10
# Our client waits for READY after each message, so only a hostile one gets this far ahead.
MOST_QUEUED_INPUTS = 64


class Person(NamedTuple):
    name: str
    uid: int  # A short hash of the SID, since it becomes part of every path in the instance's home.
    sids: list[str]  # The person's own, then those of the groups that they had when they signed in.
    home: str
    token: Token | None = None

    def is_listed(self, users: list[str]) -> bool:
        own, groups = self.sids[:1], self.sids[1:]
        return any(user_sid(user.removeprefix("%")) in (groups if user[:1] == "%" else own) for user in users)

    def impersonated(self) -> AbstractContextManager[None]:
        return self.token.impersonated() if self.token else contextlib.nullcontext()


def person_of(token: Token) -> Person:
    sids = [token.user(), *token.groups(enabled_only=False)]
    own_names = (layout.GATEWAY_ACCOUNT, *map(layout.group, agent_names()))
    if any(security.local_sid_of(name) in sids for name in own_names):
        raise SandboxError("An agent's own account may not start or look at agents.", "not-authorised")
    return Person(security.name_of(sids[0]), uid_of(sids[0]), sids, token.home(), token)


def uid_of(sid: str) -> int:
    return int(hashlib.sha256(sid.encode()).hexdigest()[:10], 16)


class Caller:
    def __init__(self, pipe: Pipe) -> None:
        self._pipe, self._sending = pipe, threading.Lock()
        self._listener: threading.Thread | None = None
        # None for an administrator, whose runs use the service's instance, as root's do on Linux.
        self.person: Person | None = None

    def _send(self, message: bytes) -> None:
        with self._sending, contextlib.suppress(OSError):
            self._pipe.send_bytes(message)

    def reply(self, fields: Mapping[str, object]) -> None:
        self._send(messages.encode(messages.REPLY, fields))

    def output(self, data: bytes) -> None:
        self._send(messages.OUTPUT + data)

    def errors(self, data: bytes) -> None:
        self._send(messages.ERRORS + data)

    def relay_input(self, child: Child) -> int:
        """Pass the caller's input on until the child ends, and return its status. Kill it if the caller goes."""
        queued: queue.SimpleQueue[bytes] = queue.SimpleQueue()

        def listen() -> None:
            with contextlib.suppress(OSError, EOFError):
                while queued.qsize() < MOST_QUEUED_INPUTS:
                    message = self._pipe.recv_bytes(messages.CHUNK + 1)
                    if message[:1] in (messages.INPUT, messages.RESIZE):
                        queued.put(message)
            child.kill()

        def feed() -> None:
            for message in iter(queued.get, b""):
                child.send(message)
                self._send(messages.READY)

        self._listener = threading.Thread(target=listen, daemon=True)
        self._listener.start()
        threading.Thread(target=feed, daemon=True).start()
        status = child.wait()
        queued.put(b"")
        return status

    def await_hangup(self) -> None:
        """Let the caller close the pipe first, or it could lose the last message."""
        with contextlib.suppress(OSError, EOFError):
            if self._listener:
                self._listener.join()
            else:
                self._pipe.poll(PATIENCE_SECONDS)
