"""The acts that the probe attempts on a Mac. The same code runs inside the fence and, as nobody, outside it."""

from __future__ import annotations

import ctypes
import os
import socket
import stat
import subprocess
import tempfile

from ..._system.macos.libsystem import PATH_MAX, last_error, library
from ..probe_actions import require, serve


def write(path: str) -> None:
    """Only ever aimed at a canary, or at what is ours. A file is only opened."""
    if os.path.isdir(path):
        tempfile.NamedTemporaryFile(dir=path).close()
    else:
        os.close(os.open(path, os.O_WRONLY))


def find_writable(path: str) -> None:
    require(os.access(path, os.W_OK), "not writable")


def make_setuid_file(folder: str) -> None:
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        os.chmod(file.name, stat.S_ISUID | 0o600)
        require(os.stat(file.name).st_mode & stat.S_ISUID, "the bit was dropped")


def listen(port: int) -> None:
    with socket.socket() as server:
        server.bind(("127.0.0.1", port))
        server.listen()


def make_terminal() -> None:
    for fd in os.openpty():
        os.close(fd)


def find_process(pid: int) -> None:
    if library().proc_pidpath(pid, ctypes.create_string_buffer(4 * PATH_MAX), 4 * PATH_MAX) <= 0:
        raise last_error()


def find_shared_memory(key: int) -> None:
    if library().shmget(key, ctypes.c_size_t(0), 0) < 0:
        raise last_error()


def find_service(name: str) -> None:
    """Only asks launchd for its port. Nothing is sent there."""
    status = library().bootstrap_look_up(
        ctypes.c_uint.in_dll(library(), "bootstrap_port"), name.encode(), ctypes.byref(ctypes.c_uint())
    )
    require(status == 0, f"launchd answers {status}")


def find_git_directory(checkout: str, variables: dict[str, str], expected: str) -> None:
    argv = ["git", "rev-parse", "--absolute-git-dir"]
    done = subprocess.run(argv, cwd=checkout, env=variables, input="", capture_output=True, text=True, check=False)
    require(done.stdout.strip() == expected, (done.stderr or done.stdout).strip())


def main() -> int:
    return serve(
        write,
        find_writable,
        make_setuid_file,
        listen,
        make_terminal,
        find_process,
        find_shared_memory,
        find_service,
        find_git_directory,
    )
