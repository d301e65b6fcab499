"""The only things that the probe aims at. Each is open to every account, so only the fence can refuse it."""

from __future__ import annotations

import contextlib
import glob
import os
import socket
import stat

from ...._core.proof.canary_site import Site
from ...._model import layout
from ...._model.mounts import MountSpec
from ...._system.files import unlink
from ...._system.linux import kernel
from ...posix.proof.canary_files import CREATE_EXCLUSIVELY, PREFIX, REMOVE, listening, make_files, open_terminal, sweep

FOLDER_PARENTS = ("/run", "/var/lib", "/tmp", "/var/tmp", "/dev/shm")
# Writable by root alone. A checkout needs a file system that can be idmapped, so there is a choice.
HOME_PARENTS = ("/var/lib", "/srv", "/opt", "/home")


class Canaries:
    """Made and removed under the host's lock."""

    def __enter__(self) -> Canaries:
        _sweep()
        name = PREFIX + os.urandom(6).hex()
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(_sweep)
            self.folders = {parent: f"{parent}/{name}" for parent in FOLDER_PARENTS}
            self.shown = make_files(self.folders.values(), self.folders["/var/lib"])

            self.device: str | None = f"/dev/{name}"
            try:
                os.mknod(self.device, stat.S_IFCHR, os.stat(os.devnull).st_rdev)
                os.chmod(self.device, 0o666)
            except OSError:
                self.device = None  # Some containers cannot make one.

            self.terminal = open_terminal(cleanup)
            self.socket_path, self.abstract_socket = f"{self.folders['/run']}/socket", f"\0{name}"
            listening(cleanup, socket.AF_UNIX, self.socket_path)
            os.chmod(self.socket_path, 0o666)
            listening(cleanup, socket.AF_UNIX, self.abstract_socket)
            self.site = Site([listening(cleanup, socket.AF_INET, ("127.0.0.1", 0)) for _port in range(2)])

            self.shared_memory_key = int.from_bytes(os.urandom(3), "big") + 1
            segment = kernel.call("shmget", self.shared_memory_key, 1, CREATE_EXCLUSIVELY | 0o444)
            cleanup.callback(kernel.call, "shmctl", segment, REMOVE, None)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_details: object) -> None:
        self._cleanup.close()

    def view(self) -> list[MountSpec]:
        """Shows some canaries through the same mechanism as a policy's grants."""
        inside = layout.INSIDE_CANARIES
        return [
            {"kind": "own", "path": f"{inside}/read", "source": f"{self.shown}/read"},
            {"kind": "own", "path": f"{inside}/write", "source": f"{self.shown}/write", "write": True},
            {"kind": "own", "path": f"{inside}/unlisted", "source": f"{self.shown}/unlisted"},
            {"kind": "hide", "path": f"{inside}/write/parent/hidden"},
        ]


def _sweep() -> None:
    sweep(FOLDER_PARENTS + HOME_PARENTS)
    for path in glob.glob(f"/dev/{PREFIX}*"):
        unlink(path)
