"""System calls for mounts and namespaces that Python 3.9 does not wrap. Needs Linux 5.12."""

from __future__ import annotations

import ctypes
import os

from ..._model.errors import SandboxError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x8000000, 0x10000000, 0x40000000
READ_ONLY, NO_SETUID, NO_DEVICES, IDMAP = 0x1, 0x2, 0x4, 0x100000
NO_SYMLINKS = 0x200000  # From Linux 5.14 on.
INERT = NO_SETUID | NO_DEVICES

# These have one number on every architecture that systemd hosts commonly use.
_OPEN_TREE, _MOVE_MOUNT, _FSOPEN, _FSCONFIG, _FSMOUNT, _MOUNT_SETATTR = 428, 429, 430, 431, 432, 442
_FACCESSAT2, _EFFECTIVE_IDS = 439, 0x200
EMPTY_PATH, _RECURSIVE, _CLONE, _PRIVATE = 0x1000, 0x8000, 0x1, 0x40000
_FROM_AND_TO_DESCRIPTORS = 0x4 | 0x40
_SET_FLAG, _SET_STRING, _CREATE, _CLOSE_ON_EXEC = 0, 1, 6, 1
_DETACH_WITHOUT_FOLLOWING = 0x2 | 0x8

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: object) -> int:
    """Call a function of the C library, and raise OSError if it fails."""
    result: int = getattr(_libc, function)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(*arguments: object) -> int:
    return call("syscall", *(ctypes.c_long(value) if isinstance(value, int) else value for value in arguments))


def may_access(fd: int, wanted: int) -> bool:
    """Answer for the effective ids. Before glibc 2.33, os.access() would answer for the real ones, which are root's."""
    try:
        syscall(_FACCESSAT2, fd, b"", wanted, _EFFECTIVE_IDS | EMPTY_PATH)
    except OSError:
        return False
    return True


def set_attributes(mount: int, add: int = 0, clear: int = 0, user_namespace: int = 0, recursive: bool = False) -> None:
    """This also makes the mount private, since a clone would otherwise pass what is mounted on it back to the host."""
    attributes = (ctypes.c_uint64 * 4)(add, clear, _PRIVATE, user_namespace)
    flags = EMPTY_PATH | (_RECURSIVE if recursive else 0)
    syscall(_MOUNT_SETATTR, mount, b"", flags, attributes, ctypes.sizeof(attributes))


def clone_mount(fd: int, recursive: bool = False) -> int:
    """Return a bind mount of `fd` that is attached nowhere, and vanishes with its descriptor."""
    return syscall(_OPEN_TREE, fd, b"", EMPTY_PATH | _CLONE | os.O_CLOEXEC | (_RECURSIVE if recursive else 0))


def new_mount(file_system: str, attributes: int, **options: str) -> int:
    """An option with an empty value is a flag."""
    context = syscall(_FSOPEN, file_system.encode(), _CLOSE_ON_EXEC)
    try:
        for key, value in options.items():
            syscall(_FSCONFIG, context, _SET_STRING if value else _SET_FLAG, key.encode(), value.encode() or None, 0)
        syscall(_FSCONFIG, context, _CREATE, 0, 0, 0)
        return syscall(_FSMOUNT, context, _CLOSE_ON_EXEC, attributes)
    finally:
        os.close(context)


def attach(mount: int, place: int) -> None:
    syscall(_MOVE_MOUNT, mount, b"", place, b"", _FROM_AND_TO_DESCRIPTORS)


def detach(path: str) -> None:
    call("umount2", os.fsencode(path), _DETACH_WITHOUT_FOLLOWING)


def pivot_to(mount: int) -> None:
    """Make an attached mount the root of this mount namespace, and drop the old root."""
    os.fchdir(mount)
    call("pivot_root", b".", b".")
    detach(".")
    os.chdir("/")


def enter_mount_namespace(pid: int) -> None:
    call("setns", os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY), CLONE_NEWNS)


def in_child(work: Callable[[], None]) -> None:
    """Run `work` in a forked child, because it changes the namespaces or the user for good."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        status = 1
        try:
            work()
            status = 0
        except Exception as error:
            os.write(writer, str(error).encode(errors="replace"))
        finally:
            os._exit(status)
    os.close(writer)
    with open(reader, "rb") as stream:
        cause = stream.read().decode(errors="replace")
    if os.waitpid(pid, 0)[1]:
        raise SandboxError(cause)
