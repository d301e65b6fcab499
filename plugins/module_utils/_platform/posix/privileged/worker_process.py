"""Root's end of the checkout worker: the process that handles a person's files for one run, as that person.

It is the helper's child, not the caller's, so it brings the agent's commits home even after the terminal has gone.
Its own code is in ../checkout_worker.py, which root's code does not import.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import time
from collections.abc import Callable
from typing import NamedTuple

from ...._broker.validation import LONGEST_MESSAGE, BadWorkerMessage, CheckoutScope, parse_worker_message
from ...._model.errors import SandboxError
from ...._model.messages import (
    Call,
    CheckoutClosed,
    CheckoutReady,
    EndRun,
    NewCopies,
    NewMatches,
    WorkerFailed,
    WorkerMessage,
)
from ...._model.plan import UserPolicy
from ...._system.posix import wire
from ...._system.user_paths import UserPaths
from .locations import Locations, locate
from .person import Person, become

# How long root waits for the worker to prepare a checkout, to finish a message, and to hand the commits back.
READY_SECONDS, MESSAGE_SECONDS, CLOSE_SECONDS = 300, 10, 600
# Root sends single bytes: one when the run is over, and one in answer to NewCopies.
ENDED, KILLED, MOUNTED = b"e", b"k", b"m"
RECOVERY = "The next run there recovers the agent's commits."


class WorkerJob(NamedTuple):
    channel: socket.socket
    person: Person
    policy: UserPolicy
    call: Call
    scope: CheckoutScope


Work = Callable[[WorkerJob], None]
GiveUpRoot = Callable[[Person, Locations], None]


def become_person(person: Person, _locations: Locations) -> None:
    if person.uid == 0:
        raise SandboxError("git must not run as root on what an agent writes.")
    become(person)


def _give_up_root(give_up_root: GiveUpRoot, person: Person, locations: Locations, channel: socket.socket) -> None:
    try:
        give_up_root(person, locations)
    except (SandboxError, OSError) as error:
        channel.sendall(wire.frame(json.dumps([WorkerFailed.__name__, [str(error)]]).encode()))
        raise


class CheckoutWorker:
    """The worker sends CheckoutReady before the run, its requests during it, and CheckoutClosed after it."""

    def __init__(
        self,
        person: Person,
        policy: UserPolicy,
        call: Call,
        inside: str,
        work: Work,
        give_up_root: GiveUpRoot = become_person,
    ) -> None:
        """Raise SandboxError, and start nothing, if the caller's folder may not be shared."""
        with person.impersonated():
            paths = UserPaths(call["agent"], policy, person.home)
            self.locations = locate(paths, call["directory"], call["variables"].get("PWD", ""))
        if call.get("checkout") and not self.locations.root:
            raise SandboxError("its policy has no files.workspaces, so it cannot be given a checkout. Add one.")
        self.person, self.policy = person, policy
        self._scope = CheckoutScope(paths, self.locations.root, inside, is_roots=person.uid == 0)
        self._has_failed = False
        self.channel, theirs = socket.socketpair()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                _give_up_root(give_up_root, person, self.locations, theirs)
                os.dup2(theirs.detach(), 3, inheritable=False)
                os.closerange(4, os.sysconf("SC_OPEN_MAX"))
                work(WorkerJob(socket.socket(fileno=3), person, policy, call, self._scope))
            finally:
                os._exit(0)
        theirs.close()

    def _receive(self, seconds: float) -> WorkerMessage:
        """Return the next message, validated. Nothing is read ahead, so `channel` can be watched with select()."""
        self._has_failed = True
        try:
            data = wire.read_frame(self.channel, LONGEST_MESSAGE, seconds)
        except wire.TooLong as error:
            raise BadWorkerMessage(f"{error.length} bytes at once, and the limit is {LONGEST_MESSAGE}") from None
        except TimeoutError:
            raise SandboxError("the process that looks after your checkout took too long, and was ended.") from None
        except (EOFError, OSError):
            raise SandboxError("the process that looks after your checkout was killed.") from None
        with self.person.impersonated():
            message = parse_worker_message(data, self._scope)
        if isinstance(message, WorkerFailed):
            raise SandboxError(message.reason)
        self._has_failed = False
        return message

    def wait_until_ready(self) -> CheckoutReady:
        message = self._receive(READY_SECONDS)
        if not isinstance(message, CheckoutReady):
            raise BadWorkerMessage("something out of turn")
        return message._replace(notes=self.locations.notes + message.notes)

    def next_request(self) -> NewMatches | NewCopies:
        """Read what the worker has to say during the run. Raise SandboxError if the run must end."""
        try:
            message = self._receive(MESSAGE_SECONDS)
        except SandboxError as error:
            raise SandboxError(f"{error} {RECOVERY}") from None
        if isinstance(message, EndRun):
            raise SandboxError(message.reason)
        if not isinstance(message, (NewMatches, NewCopies)):
            raise BadWorkerMessage("something out of turn")
        return message

    def finish(self, killed: bool) -> CheckoutClosed:
        """End the worker, once nothing of the run is left. Call reap() afterwards."""
        with contextlib.suppress(OSError):
            self.channel.sendall(KILLED if killed else ENDED)
        try:
            # A failure has been reported already, by whoever waited for a message.
            return CheckoutClosed([]) if self._has_failed else self._last_message()
        finally:
            self.channel.close()
            os.kill(self._pid, signal.SIGKILL)

    def _last_message(self) -> CheckoutClosed:
        deadline, notes = time.monotonic() + CLOSE_SECONDS, []
        try:
            while not isinstance(message := self._receive(deadline - time.monotonic()), CheckoutClosed):
                # The run ended before it began, so these were never shown.
                if isinstance(message, CheckoutReady):
                    notes = message.notes
        except SandboxError as error:
            return CheckoutClosed([*notes, f"{error} {RECOVERY}"])
        return message._replace(notes=notes + message.notes)

    def reap(self) -> None:
        """The worker has released its locks by now, but the kernel takes a while to end its watches."""
        # A process that is stuck in a file system cannot die yet, and root does not wait for that.
        deadline = time.monotonic() + 1
        while not os.waitpid(self._pid, os.WNOHANG)[0] and time.monotonic() < deadline:
            time.sleep(0.0002)
