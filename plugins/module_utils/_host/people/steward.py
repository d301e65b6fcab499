"""The process that handles a person's files for one run, with that person's rights and no more.

It is the helper's child, not the caller's, so it brings the agent's commits home even after the terminal has gone.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
from collections.abc import Callable
from typing import IO, Any

from ..._checkout.visit import Visit, find_root
from ..._engine.commands import ENVIRONMENT
from ..._engine.errors import SandboxError
from .. import layout
from ..launch.wire import GIT_VARIABLES, Call
from .person import Person, become
from .places import Places, Terms

Message = dict[str, Any]

LONGEST_MESSAGE = 16 << 20
ENDED = b"ended\n"


class Steward:
    """Root's end. Three messages come in turn: the places, the opened checkout, and what to tell at the end."""

    def __init__(self, person: Person, terms: Terms, call: Call, inside: str = layout.INSIDE_GIT) -> None:
        """`inside` is as for Visit."""
        self.channel, theirs = socket.socketpair()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                os.dup2(theirs.detach(), 3, inheritable=False)
                os.closerange(4, os.sysconf("SC_OPEN_MAX"))
                become(person)
                _serve(socket.socket(fileno=3), person, terms, call, inside)
            finally:
                os._exit(0)
        theirs.close()
        self._messages = self.channel.makefile("rb")

    def next_message(self) -> Message:
        try:
            message: Message = json.loads(self._messages.readline(LONGEST_MESSAGE))
        except (ValueError, OSError):
            raise SandboxError("the process that looks after your checkout was killed.") from None
        if "refused" in message:
            raise SandboxError(message["refused"])
        return message

    def dismiss(self, killed: bool) -> list[str]:
        """Once nothing of the run is left. Returns what to tell the person."""
        with contextlib.suppress(OSError):
            self.channel.sendall(b"killed\n" if killed else ENDED)
        notes = []
        with self.channel, self._messages, contextlib.suppress(ValueError, OSError):
            while line := self._messages.readline(LONGEST_MESSAGE):
                notes += json.loads(line).get("notes", [])
        if os.waitpid(self._pid, 0)[1]:
            notes.append("the process that looks after your checkout was killed. The next run there recovers the agent's commits.")
        return notes


def _serve(channel: socket.socket, person: Person, terms: Terms, call: Call, inside: str) -> None:
    def say(**message: object) -> None:
        with contextlib.suppress(OSError):
            channel.sendall(json.dumps(message).encode() + b"\n")

    # At shutdown, it still has commits to save.
    signal.signal(signal.SIGTERM, lambda _number, _frame: None)
    os.umask(call.umask)
    os.environ.clear()
    os.environ.update({name: value for name, value in call.variables.items() if name in GIT_VARIABLES})
    os.environ.update(HOME=person.home, PATH=f"/usr/local/bin:{ENVIRONMENT['PATH']}", LC_ALL=ENVIRONMENT["LC_ALL"])
    try:
        _look_after(Places(call.agent, terms, person.home), terms, call, inside, say, channel.makefile("rb"))
    except Exception as error:
        cause = str(error) if isinstance(error, (SandboxError, OSError)) else f"looking after the checkout failed: {error!r}"
        say(refused=cause, notes=[cause])


def _look_after(places: Places, terms: Terms, call: Call, inside: str, say: Callable[..., None], orders: IO[bytes]) -> None:
    directory, root = _find_checkout(places, call.directory) if places.workspaces else (None, None)
    notes: list[str] = []
    typed = call.variables.get("PWD", "")
    say(
        home=places.home,
        workspaces=list(places.workspaces),
        hidden=list(places.hidden),
        personal=list(places.personal(notes)),
        path=places.search_path(call.variables.get("PATH", "")),
        directory=directory,
        root=root,
        # The name by which the person came, if a link is in it. Editors pass paths in that spelling.
        alias=typed if typed != directory and typed.startswith("/") and os.path.realpath(typed) == directory else None,
    )
    if not root:
        say(mounts=[], hidden=[], git_config=[], git_dirs={}, notes=notes)
        _hear_end(orders)
        return
    is_private = terms["git"] == "private"
    visit = Visit(root, agent=call.agent, private_git=is_private, hide=terms["patterns"], inside=inside, is_shareable=places.is_shareable)
    opening = visit.begin()
    say(mounts=opening.mounts, hidden=opening.hidden, git_config=opening.git_config, git_dirs=visit.git_dirs(), notes=notes + opening.notes)
    say(notes=visit.end(killed=_hear_end(orders) != ENDED))


def _hear_end(orders: IO[bytes]) -> bytes:
    try:
        return orders.readline()
    except OSError:
        return b""


def _find_checkout(places: Places, typed: str) -> tuple[str, str]:
    if not typed.startswith("/"):
        raise SandboxError("the current folder no longer exists. Change to a checkout.")
    directory = os.path.realpath(typed)
    places.require_shareable(directory)
    root = find_root(directory, places.is_shareable)
    if not os.access(root, os.R_OK | os.W_OK | os.X_OK) or not os.access(directory, os.X_OK):
        raise SandboxError(f"you may not read and write {root} yourself, so it cannot be shared.")
    return directory, root
