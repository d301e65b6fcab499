"""The launcher of services and gateways. It forks for each, since a new Python would take longer than the admission."""

from __future__ import annotations

import gc
import os
import select
import socket
from functools import partial

from ..posix.privileged.forking import fork, reap
from ..posix.privileged.own_program import program_version, start_anew
from .admission import admit

IDLE_SECONDS = 60


def serve() -> None:
    """Return when nothing is left to attend. systemd passes the socket as the standard input."""
    listener, version = socket.socket(fileno=os.dup(0)), program_version()
    if not listener.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
        # An upgrade installs this program before it replaces the unit of 0.2.0, which passes one connection.
        admit(listener)
        return
    # Or each child's first garbage collection would copy every page.
    gc.freeze()
    while True:
        is_called = select.select([listener], [], [], IDLE_SECONDS)[0]
        reap()
        if is_called:
            if program_version() != version:
                start_anew("_admit")
            with listener.accept()[0] as channel:
                fork(partial(_admit_without_listener, channel), close=[listener])
        elif not _has_children():
            return


def _has_children() -> bool:
    """Ask the kernel, since a launcher that was started anew has children that it did not fork."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _admit_without_listener(channel: socket.socket) -> None:
    with open(os.devnull, "rb") as null:
        os.dup2(null.fileno(), 0)
    admit(channel)
