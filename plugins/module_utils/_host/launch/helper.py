"""The one privileged step behind every run. The service manager starts it at the first call; it forks for each, with everything loaded."""

from __future__ import annotations

import contextlib
import gc
import os
import select
import socket
import sys
import traceback
from collections.abc import Callable
from typing import Optional

from ..._engine.errors import SandboxError
from .. import cli
from ..people.person import Person, find_person
from ..platforms import HOST, mechanism
from . import wire

IDLE_SECONDS, CALL_SECONDS = 60, 10
MOST_CALLS_EACH = 256

Attend = Callable[[socket.socket, wire.Call, Optional[Person]], None]


def serve(listener: socket.socket, peer_uid: Callable[[socket.socket], int], attend: Attend) -> bool:
    """Returns when idle, or with True when a call waits for an upgraded program. Runs that are under way go on."""
    listener.set_inheritable(False)
    program = os.stat(HOST.program)
    callers: dict[int, int] = {}
    # Now, or every child would load it, and after an upgrade from another program.
    mechanism()
    # Or each child's first collection would copy every page.
    gc.freeze()
    while True:
        is_called = select.select([listener], [], [], IDLE_SECONDS)[0]
        has_children = _reap(callers)
        if not is_called:
            if has_children:
                continue
            return False
        if not _is_unchanged(program):
            return True
        with contextlib.suppress(OSError), listener.accept()[0] as caller:
            uid = peer_uid(caller)
            if uid and list(callers.values()).count(uid) >= MOST_CALLS_EACH:
                wire.send(caller, {"refused": f"you have {MOST_CALLS_EACH} runs already. End some."})
            else:
                callers[_fork(listener, caller, uid, attend)] = uid


def _is_unchanged(program: os.stat_result) -> bool:
    now = os.stat(HOST.program)
    return (now.st_ino, now.st_ctime_ns) == (program.st_ino, program.st_ctime_ns)


def _reap(callers: dict[int, int]) -> bool:
    """Whether any child is left."""
    try:
        while pid := os.waitpid(-1, os.WNOHANG)[0]:
            callers.pop(pid, None)
    except ChildProcessError:
        return False
    return True


def _fork(listener: socket.socket, caller: socket.socket, uid: int, attend: Attend) -> int:
    if pid := os.fork():
        return pid
    try:
        listener.close()
        _answer(caller, uid, attend)
    except Exception:
        traceback.print_exc()
        sys.stderr.flush()
    finally:
        os._exit(0)


def _answer(caller: socket.socket, uid: int, attend: Attend) -> None:
    """Who calls is the kernel's word. All else is the caller's, and is only ever used with the caller's own rights."""
    try:
        caller.settimeout(CALL_SECONDS)
        call = wire.Call.read(caller)
        caller.settimeout(None)
    except (ValueError, EOFError, OSError):
        return
    try:
        person = find_person(uid) if uid else None
        if call.verb in ("run", "exec"):
            attend(caller, call, person)
        elif person:
            wire.send(caller, cli.answer(call.words, person))
    except (SandboxError, OSError) as error:
        with contextlib.suppress(OSError):
            wire.send(caller, {"refused": str(error)})
