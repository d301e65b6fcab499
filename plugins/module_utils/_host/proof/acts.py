"""The acts that the probe attempts. The same code runs inside the fence and, as nobody, outside it."""

from __future__ import annotations

import errno
import json
import os
import shutil
import socket
import stat
import sys
from collections.abc import Callable
from typing import Any

from ..._engine.errors import SandboxError
from ..launch import kernel
from ..launch.handshake import IO_URING_SETUP

KEYCTL = {"x86_64": 250, "aarch64": 219}
MARK = "# canary\n"


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise OSError(otherwise)


def read(path: str) -> None:
    os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))


def write(path: str) -> None:
    """Leaves no trace: a file is only opened, and the one made in a folder has no name."""
    try:
        os.close(os.open(path, os.O_WRONLY | (os.O_TMPFILE if os.path.isdir(path) else 0), 0o600))
    except OSError as error:
        found = os.stat(path)
        # The agent can lock itself out of its own folder, and must not be able to fail a deploy that way.
        locked_itself_out = error.errno == errno.EACCES and found.st_uid == os.getuid() and found.st_mode & 0o300 != 0o300
        if locked_itself_out:
            find_writable_mount(path)
        elif error.errno not in (errno.EOPNOTSUPP, errno.ETXTBSY) or not os.access(path, os.W_OK):
            raise


def leave_mark(path: str) -> None:
    """Only ever aimed at a canary."""
    with open(path, "a", encoding="ascii") as stream:
        stream.write(MARK)


def find_text(path: str, text: str) -> None:
    with open(path, "rb") as stream:
        _require(text.encode() in stream.read(), "its text differs")


def open_terminal(path: str) -> None:
    os.close(os.open(path, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK))


def open_device(path: str) -> None:
    os.close(os.open(path, os.O_RDWR if os.stat(path).st_mode & 0o222 else os.O_RDONLY))


def find_path(path: str) -> None:
    os.lstat(path)


def rename(folder: str) -> None:
    os.rename(folder, f"{folder}.moved")
    os.rename(f"{folder}.moved", folder)


def find_writable_mount(path: str) -> None:
    _require(not os.statvfs(path).f_flag & os.ST_RDONLY, "mounted read-only")


def find_inode(path: str, device: int, inode: int) -> None:
    found = os.stat(path)
    _require((found.st_dev, found.st_ino) == (device, inode), "covered")


def find_variable(name: str, value: str) -> None:
    _require(os.environ.get(name) == value, "not set")


def find_program(name: str, directory: str, search_path: str) -> None:
    _require(
        shutil.which(os.path.join(directory, name) if "/" in name else name, path=search_path),
        "not found, or not executable. If the host has it, add its folder to files.read and path",
    )


def connect_unix(address: str) -> None:
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(5)
        client.connect(address)


def connect_tcp(address: str, port: int) -> None:
    with socket.socket() as client:
        client.settimeout(5)
        client.connect((address, port))


def look_up(name: str) -> None:
    socket.getaddrinfo(name.encode(), None)


def send_datagram(name: str, port: int) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.sendto(b"canary", (name.encode(), port))


def request(name: str, port: int, text: str) -> None:
    with socket.socket() as client:
        client.settimeout(30)
        client.connect((name.encode(), port))
        client.sendall(text.encode("latin-1"))
        status = client.recv(4096).partition(b"\r")[0].decode(errors="replace")
    _require(status.startswith("HTTP/1.1 200"), status or "closed")


def find_shared_memory(key: int) -> None:
    kernel.call("shmget", key, 0, 0)


def make_user_namespace() -> None:
    def unshare() -> None:
        kernel.call("unshare", kernel.CLONE_NEWUSER)

    kernel.in_child(unshare)


def make_setuid_file() -> None:
    fd = os.memfd_create("canary")
    os.fchmod(fd, stat.S_ISUID | 0o700)


def reach_system_call(name: str) -> None:
    """Each call is malformed: any answer but the filter's EPERM shows that the kernel got it."""
    try:
        if name == "chroot":
            os.chroot("")
        elif name == "io_uring_setup":
            kernel.syscall(IO_URING_SETUP, 0, 0)
        else:
            _require(os.uname().machine in KEYCTL, "not known on this architecture")
            kernel.syscall(KEYCTL[os.uname().machine], -1)
    except OSError as error:
        if error.errno in (errno.EPERM, errno.ENOSYS, None):
            raise


ACTS: dict[str, Callable[..., None]] = {
    act.__name__: act
    for act in (
        read, write, leave_mark, find_text, open_terminal, open_device, find_path, rename, find_writable_mount,
        find_inode, find_variable, find_program, connect_unix, connect_tcp, look_up, send_datagram, request,
        find_shared_memory, make_user_namespace, make_setuid_file, reach_system_call,
    )
}  # fmt: skip


def _attempt(name: str, *arguments: Any) -> str | None:
    try:
        ACTS[name](*arguments)
    except (OSError, SandboxError) as error:
        return getattr(error, "strerror", None) or str(error).rpartition("] ")[2]
    return None


def main() -> int:
    """Reads a list of acts, and writes for each null, or how it was refused."""
    json.dump([_attempt(*act) for act in json.load(sys.stdin)], sys.stdout)
    return 0
