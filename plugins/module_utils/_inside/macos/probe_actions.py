"""The actions that the probe attempts only on macOS. Importing this adds them to the shared ones."""

from __future__ import annotations

import ctypes
import os
import socket
import stat
import subprocess
import tempfile

from ..._system.macos.libsystem import PATH_MAX, last_error, library
from ..probe_actions import action, main, require

__all__ = ["main"]


@action
def write(path: str) -> None:
    """A file is only opened. This briefly makes a file in a folder, so aim it at no folder of the host's."""
    if os.path.isdir(path):
        tempfile.NamedTemporaryFile(dir=path).close()
    else:
        os.close(os.open(path, os.O_WRONLY))


@action
def find_writable(path: str) -> None:
    require(os.access(path, os.W_OK), "it is not writable")


@action
def make_setuid_file(folder: str) -> None:
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        os.chmod(file.name, stat.S_ISUID | 0o600)
        require(os.stat(file.name).st_mode & stat.S_ISUID, "the bit was dropped")


@action
def listen(port: int) -> None:
    with socket.socket() as server:
        server.bind(("127.0.0.1", port))
        server.listen()


@action
def reach_own_server() -> None:
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
        client.settimeout(5)
        client.connect(server.getsockname())


@action
def make_terminal() -> None:
    for fd in os.openpty():
        os.close(fd)


@action
def find_process(pid: int) -> None:
    if library().proc_pidpath(pid, ctypes.create_string_buffer(4 * PATH_MAX), 4 * PATH_MAX) <= 0:
        raise last_error()


@action
def find_shared_memory(key: int) -> None:
    if library().shmget(key, ctypes.c_size_t(0), 0) < 0:
        raise last_error()


@action
def find_service(name: str) -> None:
    """Only ask launchd for its port. Nothing is sent there."""
    status = library().bootstrap_look_up(
        ctypes.c_uint.in_dll(library(), "bootstrap_port"), name.encode(), ctypes.byref(ctypes.c_uint())
    )
    require(status == 0, f"launchd answers {status}")


@action
def find_git_directory(checkout: str, variables: dict[str, str], expected: str) -> None:
    argv = ["git", "rev-parse", "--absolute-git-dir"]
    done = subprocess.run(argv, cwd=checkout, env=variables, input="", capture_output=True, text=True, check=False)
    require(done.stdout.strip() == expected, (done.stderr or done.stdout).strip())
