"""The only things that the probe aims at on a Mac. Each is open to every account, so only the fence can refuse it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import socket

from ...._core.proof.canary_site import Site
from ...._model.macos.seatbelt import Rule, loopback
from ...._system.macos.libsystem import last_error, library
from ...posix.proof.canary_files import CREATE_EXCLUSIVELY, PREFIX, REMOVE, listening, make_files, open_terminal, sweep

OURS, SHARED_TEMP = "/private/var/lib", ("/private/tmp", "/private/var/tmp")


class Canaries:
    """Made and removed under the host's lock."""

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        parents, name = (OURS, *SHARED_TEMP), PREFIX + os.urandom(6).hex()
        sweep(parents)
        cleanup.callback(sweep, parents)
        self.folders = {parent: f"{parent}/{name}" for parent in parents}
        self.shown = make_files(self.folders.values(), self.folders[OURS])
        self.terminal = open_terminal(cleanup)
        self.socket_path = f"{self.folders[OURS]}/socket"
        listening(cleanup, socket.AF_UNIX, self.socket_path)
        os.chmod(self.socket_path, 0o666)
        self.site = Site([listening(cleanup, socket.AF_INET, ("127.0.0.1", 0)) for _port in range(2)])
        with contextlib.ExitStack() as briefly:
            self.free_port = listening(briefly, socket.AF_INET, ("127.0.0.1", 0)).getsockname()[1]
        self.shared_memory_key = int.from_bytes(os.urandom(3), "big") + 1
        if (segment := library().shmget(self.shared_memory_key, ctypes.c_size_t(1), CREATE_EXCLUSIVELY | 0o444)) < 0:
            raise last_error()
        cleanup.callback(library().shmctl, segment, REMOVE, None)

    def rules(self) -> list[Rule]:
        """Shows some canaries by the same rules as a policy's grants."""
        shown = self.shown
        return [
            ("read", f"{shown}/read"),
            ("write", f"{shown}/write"),
            ("hide", f"{shown}/write/parent/hidden"),
            ("listen", loopback(self.free_port)),
        ]
