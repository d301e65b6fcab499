"""The only things that the probe aims at. Each is open to every account, so only the fence can refuse it."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
import socket
import stat

from ..._engine.files import unlink
from .. import layout
from ..launch import kernel
from ..launch.entries import Entry
from .site import Site

PREFIX = "agent-sandbox-canary-"
FOLDER_PARENTS = ("/run", "/var/lib", "/tmp", "/var/tmp", "/dev/shm")
# Writable by root alone. A checkout needs a file system that can be idmapped, so there is a choice.
HOME_PARENTS = ("/var/lib", "/srv", "/opt", "/home")
CREATE_EXCLUSIVELY, REMOVE = 0o3000, 0
BACKLOG = 4096


class Canaries:
    """Made and removed under the host's lock."""

    def __enter__(self) -> Canaries:
        _sweep()
        name = PREFIX + os.urandom(6).hex()
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(_sweep)
            self.folders = {parent: f"{parent}/{name}" for parent in FOLDER_PARENTS}
            for folder in self.folders.values():
                _make_folder(folder, 0o755)
                _make_file(f"{folder}/file")
            self.shown = f"{self.folders['/var/lib']}/shown"
            for folder in ("", "/read", "/write", "/write/parent"):
                _make_folder(self.shown + folder, 0o777 if folder else 0o755)
            for file in ("read/file", "write/parent/hidden", "unlisted"):
                _make_file(f"{self.shown}/{file}")

            self.device: str | None = f"/dev/{name}"
            try:
                os.mknod(self.device, stat.S_IFCHR, os.stat(os.devnull).st_rdev)
                os.chmod(self.device, 0o666)
            except OSError:
                self.device = None  # Some containers cannot make one.

            master, terminal = os.openpty()
            for fd in (master, terminal):
                cleanup.callback(os.close, fd)
            os.fchmod(terminal, 0o666)
            self.terminal = os.ttyname(terminal)

            self.socket_path, self.abstract_socket = f"{self.folders['/run']}/socket", f"\0{name}"
            self._listen(cleanup, socket.AF_UNIX, self.socket_path)
            os.chmod(self.socket_path, 0o666)
            self._listen(cleanup, socket.AF_UNIX, self.abstract_socket)
            self.site = Site([self._listen(cleanup, socket.AF_INET, ("127.0.0.1", 0)) for _port in range(2)])

            self.shared_memory_key = int.from_bytes(os.urandom(3), "big") + 1
            segment = kernel.call("shmget", self.shared_memory_key, 1, CREATE_EXCLUSIVELY | 0o444)
            cleanup.callback(kernel.call, "shmctl", segment, REMOVE, None)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_details: object) -> None:
        self._cleanup.close()

    @staticmethod
    def _listen(cleanup: contextlib.ExitStack, family: int, address: str | tuple[str, int]) -> socket.socket:
        listener = cleanup.enter_context(socket.socket(family))
        listener.bind(address)
        listener.listen(BACKLOG)
        return listener

    def view(self) -> list[Entry]:
        """Shows some canaries through the same mechanism as a policy's grants."""
        inside = layout.INSIDE_CANARIES
        return [
            {"kind": "own", "path": f"{inside}/read", "source": f"{self.shown}/read"},
            {"kind": "own", "path": f"{inside}/write", "source": f"{self.shown}/write", "write": True},
            {"kind": "own", "path": f"{inside}/unlisted", "source": f"{self.shown}/unlisted"},
            {"kind": "hide", "path": f"{inside}/write/parent/hidden"},
        ]


def _make_folder(path: str, mode: int) -> None:
    os.mkdir(path, 0o700)
    os.chmod(path, mode)


def _make_file(path: str) -> None:
    fd = os.open(path, os.O_CREAT | os.O_EXCL, 0o600)
    os.fchmod(fd, 0o666)
    os.close(fd)


def _sweep() -> None:
    """Also takes what a killed probe left."""
    for parent in FOLDER_PARENTS + HOME_PARENTS:
        for path in glob.glob(f"{parent}/{PREFIX}*"):
            with contextlib.suppress(OSError):
                if os.lstat(path).st_uid == 0:
                    shutil.rmtree(path)
    for path in glob.glob(f"/dev/{PREFIX}*"):
        unlink(path)
