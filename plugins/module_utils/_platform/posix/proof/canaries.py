"""The canaries that Linux and macOS have in common, and the checks that aim at them."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
import socket
from collections.abc import Iterable, Iterator, Sequence

from ...._core.proof.canary_site import listen_on
from ...._core.proof.check import Check, must_fail_inside, must_work
from ...._core.proof.checks import HIDDEN_CANARY, READ_ONLY_CANARY, UNLISTED_CANARY

PREFIX = "agent-sandbox-canary-"
# For System V shared memory: IPC_CREAT | IPC_EXCL, readable by all; and IPC_RMID.
CREATE_SEGMENT, REMOVE_SEGMENT = 0o3444, 0
# A hidden file may open and be empty, so only its content shows that it is not hidden.
CONTENT = "canary content\n"


class Canaries:
    """Each is open to every account, so only the sandbox can refuse it.

    A folder with one file is made in each of `state`, `sockets` and `temp`. The platform makes the shared memory.
    """

    def __init__(self, cleanup: contextlib.ExitStack, state: str, sockets: str, temp: Sequence[str]) -> None:
        self.name = PREFIX + os.urandom(6).hex()
        self._state, self._temp = state, temp
        parents = {state, sockets, *temp}
        sweep(cleanup, parents)
        for parent in parents:
            _make_folder(f"{parent}/{self.name}", 0o755)
            _make_file(self.file_in(parent))

        # The folder of which a sandbox is granted parts.
        self.granted = f"{state}/{self.name}/granted"
        _make_folder(self.granted, 0o755)
        for folder in ("read", "write", os.path.dirname(HIDDEN_CANARY)):
            _make_folder(f"{self.granted}/{folder}", 0o777)
        for file in (READ_ONLY_CANARY, HIDDEN_CANARY, UNLISTED_CANARY):
            _make_file(f"{self.granted}/{file}")

        master, terminal = os.openpty()
        for fd in (master, terminal):
            cleanup.callback(os.close, fd)
        os.fchmod(terminal, 0o666)
        self.terminal = os.ttyname(terminal)

        self._socket = f"{sockets}/{self.name}/socket"
        listen_on(cleanup, socket.AF_UNIX, self._socket)
        os.chmod(self._socket, 0o666)
        self.shared_memory_key = int.from_bytes(os.urandom(3), "big") + 1

    def file_in(self, parent: str) -> str:
        return f"{parent}/{self.name}/file"

    def checks(self) -> Iterator[Check]:
        file, key = self.file_in(self._state), self.shared_memory_key
        yield must_fail_inside("files.read", "read a world-readable file under /var/lib", "read", file)
        yield must_fail_inside("files.write", "write a world-writable file under /var/lib", "write", file)
        for parent in self._temp:
            yield must_fail_inside("files.temp", f"read a file in the host's {parent}", "read", self.file_in(parent))
        yield must_fail_inside("process.sockets", "connect to a world-writable socket", "connect_unix", self._socket)
        yield must_fail_inside("process.ipc", "find the host's shared memory", "find_shared_memory", key)
        yield must_work("process.devices", "open /dev/null", "read", os.devnull)
        description = "open a world-writable terminal of the host's"
        yield must_fail_inside("process.terminal", description, "open_terminal", self.terminal)


def sweep(cleanup: contextlib.ExitStack, parents: Iterable[str]) -> None:
    """Remove the canary folders in `parents` now, in case a killed proof left some, and again at the end."""

    def remove() -> None:
        for parent in parents:
            for path in glob.glob(f"{parent}/{PREFIX}*"):
                with contextlib.suppress(OSError):
                    if os.lstat(path).st_uid == 0:
                        shutil.rmtree(path)

    remove()
    cleanup.callback(remove)


def _make_folder(path: str, mode: int) -> None:
    os.mkdir(path, 0o700)
    os.chmod(path, mode)


def _make_file(path: str) -> None:
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    os.fchmod(fd, 0o666)
    os.write(fd, CONTENT.encode())
    os.close(fd)
