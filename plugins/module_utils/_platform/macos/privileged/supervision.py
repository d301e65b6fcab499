"""Ends a run on a Mac whose attending process was killed.

On Linux the kernel and systemd do that. Here the stub can kill only its own job, and the agent can freeze the stub.
"""

from __future__ import annotations

import os
import socket

from ...._model.errors import SandboxError
from ...._system.posix.wire import Call
from ...posix.privileged.forking import fork, refuse
from ...posix.privileged.person import Person
from ..running import end_deserted
from .runs import attend


def attend_supervised(caller: socket.socket, call: Call, person: Person | None) -> None:
    def attend_or_refuse() -> None:
        try:
            attend(caller, call, person)
        except (SandboxError, OSError) as error:
            refuse(caller, error)

    pid = fork(attend_or_refuse, close=[])
    caller.close()
    if os.WIFSIGNALED(os.waitpid(pid, 0)[1]):
        end_deserted()
