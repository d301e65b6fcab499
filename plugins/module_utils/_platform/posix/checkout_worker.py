"""The worker that handles a person's files for one run, with that person's rights and no more.

It is the helper's child, not the caller's, so it brings the agent's commits home even after the terminal has gone.
"""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import time
from collections.abc import Callable
from typing import Protocol

from ..._broker.worker_messages import (
    LONGEST_MESSAGE,
    BadMessage,
    Closing,
    EndRun,
    Failure,
    Message,
    NewMatches,
    Opening,
    Scope,
    decode,
    encode,
)
from ..._git.checkout_session import CheckoutSession
from ..._model import layout
from ..._model.errors import SandboxError
from ..._system.commands import ENVIRONMENT
from ..._system.posix import wire
from ..._system.posix.wire import GIT_VARIABLES, Call
from ..._system.user_paths import Terms, UserPaths
from .privileged.locations import locate
from .privileged.person import Person, become

# How long root waits for the worker to prepare a checkout, and to hand its commits back.
OPENING_SECONDS, CLOSING_SECONDS = 300, 600
# How long it waits for the rest of a message that has begun during the run.
MESSAGE_SECONDS = 10
ENDED, KILLED = b"e", b"k"


class Watcher(Protocol):
    """Notices new matches of `files.hide`, on a platform that can cover them in a running sandbox. See MatchWatcher."""

    def watch(self, folder: str) -> None: ...

    def report_until_readable(
        self, channel: socket.socket, visit: CheckoutSession, report: Callable[[list[str]], None]
    ) -> None: ...


class CheckoutWorker:
    """Root's end of the worker, which sends an Opening before the run, NewMatches during it and a Closing after it."""

    def __init__(
        self, person: Person, terms: Terms, call: Call, inside: str = layout.INSIDE_GIT, watcher: Watcher | None = None
    ) -> None:
        """Raises SandboxError, and starts nothing, if the caller's folder may not be shared. `inside` is as for Visit."""
        with person.impersonated():
            places = UserPaths(call.agent, terms, person.home)
            self.locations = locate(places, call.directory, call.variables.get("PWD", ""))
        self._person, self._scope = person, Scope(places, self.locations.root, inside)
        self._has_failed = False
        self.channel, theirs = socket.socketpair()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                os.dup2(theirs.detach(), 3, inheritable=False)
                os.closerange(4, os.sysconf("SC_OPEN_MAX"))
                become(person)
                _work(socket.socket(fileno=3), person, terms, call, self._scope, watcher)
            finally:
                os._exit(0)
        theirs.close()

    def receive(self, seconds: float) -> Message:
        """Returns the next message, checked. Nothing is read ahead, so `channel` can be watched with select().

        Raises SandboxError if the worker has failed, died, taken too long or sent something unsound.
        """
        self._has_failed = True
        try:
            data = wire.read_frame(self.channel, LONGEST_MESSAGE, seconds)
        except wire.TooLong as error:
            raise BadMessage(f"{error.length} bytes at once, and the limit is {LONGEST_MESSAGE}") from None
        except TimeoutError:
            raise SandboxError("the process that looks after your checkout took too long, and was ended.") from None
        except (EOFError, OSError):
            raise SandboxError("the process that looks after your checkout was killed.") from None
        with self._person.impersonated():
            message = decode(data, self._scope)
        if isinstance(message, Failure):
            raise SandboxError(message.reason)
        self._has_failed = False
        return message

    def opening(self) -> Opening:
        """Waits until the checkout is ready."""
        message = self.receive(OPENING_SECONDS)
        if not isinstance(message, Opening):
            raise BadMessage("something out of turn")
        return message._replace(notes=self.locations.notes + message.notes)

    def new_matches(self) -> list[str]:
        """Read what the worker has to say during the run. Raises SandboxError if the run must end."""
        try:
            message = self.receive(MESSAGE_SECONDS)
        except SandboxError as error:
            raise SandboxError(f"{error} The next run there recovers the agent's commits.") from None
        if isinstance(message, EndRun):
            raise SandboxError(message.reason)
        if not isinstance(message, NewMatches):
            raise BadMessage("something out of turn")
        return message.paths

    def finish(self, killed: bool) -> list[str]:
        """Ends the worker, once nothing of the run is left. Returns what to tell the person."""
        with contextlib.suppress(OSError):
            self.channel.sendall(KILLED if killed else ENDED)
        try:
            # Whoever called receive() has told of a failure already.
            return [] if self._has_failed else self._last_notes()
        finally:
            self.channel.close()
            self._kill()

    def _last_notes(self) -> list[str]:
        deadline, notes = time.monotonic() + CLOSING_SECONDS, []
        try:
            while not isinstance(message := self.receive(deadline - time.monotonic()), Closing):
                # The run ended before it began, so these were never shown.
                if isinstance(message, Opening):
                    notes = message.notes
        except SandboxError as error:
            return [*notes, f"{error} The next run there recovers the agent's commits."]
        return notes + message.notes

    def _kill(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        # A process that is stuck in a file system cannot die yet, and root does not wait for that.
        deadline = time.monotonic() + 1
        while not os.waitpid(self._pid, os.WNOHANG)[0] and time.monotonic() < deadline:
            time.sleep(0.0002)


def _work(
    channel: socket.socket, person: Person, terms: Terms, call: Call, scope: Scope, watcher: Watcher | None
) -> None:
    # At shutdown, it still has commits to save.
    signal.signal(signal.SIGTERM, lambda _number, _frame: None)
    os.umask(call.umask)
    os.environ.clear()
    os.environ.update({name: value for name, value in call.variables.items() if name in GIT_VARIABLES})
    os.environ.update(HOME=person.home, PATH=f"/usr/local/bin:{ENVIRONMENT['PATH']}", LC_ALL=ENVIRONMENT["LC_ALL"])
    try:
        _look_after(channel, terms, call, scope, watcher)
    except (SandboxError, OSError) as error:
        _send(channel, Failure(str(error)))
    except Exception as error:
        _send(channel, Failure(f"looking after the checkout failed: {error!r}"))


def _look_after(channel: socket.socket, terms: Terms, call: Call, scope: Scope, watcher: Watcher | None) -> None:
    search_path = scope.places.search_path(call.variables.get("PATH", ""))
    if not scope.root:
        _send(channel, Opening(mounts=[], hidden=[], git_config=[], git_dirs={}, search_path=search_path, notes=[]))
        _wait_for_end(channel)
        _send(channel, Closing([]))
        return
    visit = CheckoutSession(
        scope.root,
        agent=call.agent,
        private_git=terms["git"] == "private",
        hide=terms["patterns"],
        inside=scope.inside,
        is_shareable=scope.places.is_shareable,
        listed=scope.places.hidden,
        on_folder=watcher.watch if watcher else None,
    )
    ready = visit.begin()
    opening = Opening(ready.mounts, ready.hidden, ready.git_config, visit.git_dirs(), search_path, ready.notes)
    if not scope.inside:
        opening = opening._replace(tracked=visit.tracked_matches(), repositories=sorted(visit.search.repositories))
    _send(channel, opening)
    try:
        if watcher:
            watcher.report_until_readable(channel, visit, lambda paths: _send(channel, NewMatches(paths)))
    except (SandboxError, OSError) as error:
        _send(channel, EndRun(str(error)))
    _send(channel, Closing(visit.end(killed=_wait_for_end(channel) != ENDED)))


def _send(channel: socket.socket, message: Message) -> None:
    # If root has gone, the commits must still be handed back.
    with contextlib.suppress(OSError):
        channel.sendall(wire.frame(encode(message)))


def _wait_for_end(channel: socket.socket) -> bytes:
    try:
        return channel.recv(1)
    except OSError:
        return KILLED
