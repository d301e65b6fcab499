"""The root helper behind every run. The service manager starts it at the first call, and it then stays.

It works in two groups of processes, so that a flood of calls takes nothing from the runs that are under way:

- The intake (intake.py) accepts, authorises and reads calls. On Linux it has memory and task limits of its own.
- This process gets only complete calls for a run, and forks one child to attend each, with everything loaded.
"""

from __future__ import annotations

import gc
import select
import socket
from collections.abc import Callable
from typing import Optional

from ...._model.errors import SandboxError
from ...._model.messages import Call
from .call_reader import AnswerQuery, PeerUid, take_over
from .forking import fork, reap, receive_sockets, refuse
from .intake import Intake
from .own_program import program_version
from .person import Person

REAP_SECONDS = 60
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
        self._program = program_version()
        # The caller's uid for each child that attends a run.
        self._runs: dict[int, int] = {}

    def serve(self) -> None:
        """Return when a call waits for an upgraded program. Runs that have begun go on."""
        self._listener.set_inheritable(False)
        # Or each child's first garbage collection would copy every page.
        gc.freeze()
        while True:
            self._wait_for(self._listener)
            if self._is_outdated():
                return
            self._serve_intake()
            self._reap()

    def _is_outdated(self) -> bool:
        return program_version() != self._program

    def _wait_for(self, channel: socket.socket) -> None:
        while not select.select([channel], [], [], REAP_SECONDS)[0]:
            self._reap()

    def _serve_intake(self) -> None:
        """Start an intake, and start runs for it until it has gone."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                fork(lambda: self._run_intake(theirs), close=[ours])
            while True:
                self._wait_for(ours)
                if not (sockets := receive_sockets(ours, 2)):
                    return
                self._start_run(caller=sockets[0], reader=sockets[1], intake=ours)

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

    def _reap(self) -> None:
        for pid in reap():
            self._runs.pop(pid, None)
