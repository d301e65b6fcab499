"""Ends a run on a Mac whose attending process was killed.

On Linux the kernel and systemd do that. Here the stub can kill only its own job, and the agent can freeze the stub.
"""

from __future__ import annotations

import os
import socket

from ..._engine.errors import SandboxError
from ..launch.forking import fork, refuse
from ..launch.wire import Call
from ..people.person import Person
from .running import end_deserted
from .runs import attend


def attend_supervised(caller: socket.socket, call: Call, person: Person | None) -> None:
    def attend_or_refuse() -> None:
        try:
            attend(caller, call, person)
        except (SandboxError, OSError) as error:
            refuse(caller, str(error))

    pid = fork(attend_or_refuse, close=[])
    caller.close()
    if os.WIFSIGNALED(os.waitpid(pid, 0)[1]):
        end_deserted()
