"""The root helper behind every run. The service manager starts it at the first call.

It works in two groups of processes, so that a flood of calls takes nothing from the runs that are under way:

- The intake (intake.py) accepts, authorises and reads calls. On Linux it has memory and task limits of its own.
- This process gets only complete calls for a run, and forks one child to attend each, with everything loaded.
"""

from __future__ import annotations

import gc
import os
import select
import socket
from collections.abc import Callable
from typing import Optional

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.host import HOST
from ...._model.messages import Call
from .call_reader import AnswerQuery, PeerUid, take_over
from .forking import fork, receive_sockets, refuse
from .intake import Intake
from .person import Person

IDLE_SECONDS = 60
MOST_RUNS_EACH = 256

Attend = Callable[[socket.socket, Call, Optional[Person]], None]


class Helper:
    def __init__(
        self,
        listener: socket.socket,
        peer_uid: PeerUid,
        attend: Attend,
        answer: AnswerQuery,
        limit_intake: Callable[[], None] = lambda: None,
    ) -> None:
        """`limit_intake` is called in the intake's process, before that accepts anything."""
        self._listener, self._peer_uid, self._limit_intake = listener, peer_uid, limit_intake
        self._attend, self._answer = attend, answer
        self._program = _program_version()
        # The caller's uid for each child that attends a run.
        self._runs: dict[int, int] = {}

    def serve(self) -> bool:
        """Return False when idle, or True when a call waits for an upgraded program. Runs that have begun go on."""
        self._listener.set_inheritable(False)
        # Or each child's first garbage collection would copy every page.
        gc.freeze()
        while True:
            if select.select([self._listener], [], [], IDLE_SECONDS)[0]:
                if self._is_outdated():
                    return True
                if not self._serve_intake():
                    continue
            if not self._reap():
                return False

    def _is_outdated(self) -> bool:
        return _program_version() != self._program

    def _serve_intake(self) -> bool:
        """Start an intake, and start runs for it until it has gone. Return True if it went for lack of work."""
        ours, theirs = socket.socketpair()
        is_idle = False
        with ours:
            with theirs:
                fork(lambda: self._run_intake(theirs), close=[ours])
            while True:
                if select.select([ours], [], [], IDLE_SECONDS)[0]:
                    if not (sockets := receive_sockets(ours, 2)):
                        return is_idle
                    self._start_run(caller=sockets[0], reader=sockets[1], intake=ours)
                    continue
                self._reap()
                if not self._runs:
                    # This tells the intake to finish the calls that it has, and exit.
                    ours.shutdown(socket.SHUT_WR)
                    is_idle = True

    def _run_intake(self, helper: socket.socket) -> None:
        try:
            self._limit_intake()
        except (SandboxError, OSError) as error:
            refuse(self._listener.accept()[0], SandboxError(f"the helper could not set its own limits: {error}"))
            return
        Intake(self._listener, helper, self._peer_uid, self._answer, self._is_outdated).serve()

    def _start_run(self, caller: socket.socket, reader: socket.socket, intake: socket.socket) -> None:
        self._reap()
        with caller, reader:
            try:
                uid = self._peer_uid(caller)
                if uid and list(self._runs.values()).count(uid) >= MOST_RUNS_EACH:
                    raise SandboxError(f"you have {MOST_RUNS_EACH} runs already. End some.", "helper-busy")
                self._runs[fork(lambda: self._attend_run(caller, reader), close=[self._listener, intake])] = uid
            except (SandboxError, OSError) as error:
                refuse(caller, error)

    def _attend_run(self, caller: socket.socket, reader: socket.socket) -> None:
        try:
            self._attend(caller, *take_over(reader))
        except (SandboxError, OSError) as error:
            refuse(caller, error)

    def _reap(self) -> bool:
        """Collect the children that have exited. Return True if any is left, also from before an upgrade."""
        try:
            while pid := os.waitpid(-1, os.WNOHANG)[0]:
                self._runs.pop(pid, None)
        except ChildProcessError:
            return False
        return True


def _program_version() -> list[tuple[int, int]]:
    """Python counts too: after its update, this process would load the new library into the old interpreter."""
    return [(found.st_ino, found.st_ctime_ns) for found in map(os.stat, (HOST.program, layout.PYTHON))]
