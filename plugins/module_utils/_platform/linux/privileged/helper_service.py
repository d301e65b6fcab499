"""Runs the root helper under systemd."""

from __future__ import annotations

import os
import socket
from typing import NoReturn

from ...._model.layout import CGROUP_ROOT
from ...._model.messages import Call
from ...._system.commands import run
from ...._system.linux.sockets import listeners, peer_of
from ...posix.privileged.call_reader import AnswerQuery
from ...posix.privileged.helper import Attend, Helper
from ...posix.privileged.own_program import start_anew
from ...posix.privileged.person import Person
from ...posix.privileged.worker_process import Work
from . import set_id_filters
from .runs import attend
from .tier_hooks import ChooseHooks

INTAKE_LIMITS = {"MemoryMax": "512M", "MemorySwapMax": "0", "TasksMax": "256"}


def serve_calls(answer: AnswerQuery, hooks_for: ChooseHooks, work: Work, attend_forward: Attend) -> NoReturn:
    def attend_call(caller: socket.socket, call: Call, person: Person | None) -> None:
        if call["verb"] == "forward":
            attend_forward(caller, call, person)
        else:
            attend(hooks_for, work, caller, call, person)

    set_id_filters.compile_ahead()
    (listener,) = listeners()
    Helper(listener, lambda caller: peer_of(caller)[1], attend_call, answer, _move_to_limited_scope).serve()
    listener.set_inheritable(True)
    start_anew("_help")


def _move_to_limited_scope() -> None:
    """Move this process out of the helper's service, which also holds the processes that attend live runs.

    systemd-run makes a scope only around a command of its own, so that command moves this process in.
    Delegate= allows that, and has systemd leave the rest of the scope alone when one process is killed for memory.
    """
    unit = f"agent-sandbox.intake.{os.urandom(4).hex()}.scope"
    settings = {"Description": "Calls to agent-sandbox", "Delegate": "yes", **INTAKE_LIMITS}
    options = [f"--property={key}={value}" for key, value in settings.items()]
    move = ["tee", f"{CGROUP_ROOT}/system.slice/{unit}/cgroup.procs"]
    scope = ["--scope", "--quiet", "--collect", f"--unit={unit}", "--slice=system.slice", *options]
    run("systemd-run", *scope, "--", *move, data=b"%d" % os.getpid())
