"""The calls into libSystem that Python has no function for."""

from __future__ import annotations

import ctypes
import functools
import os
import socket

from ..._model.errors import SandboxError

PATH_MAX = 1024


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL("/usr/lib/libSystem.B.dylib", use_errno=True)


def last_error() -> OSError:
    return OSError(number := ctypes.get_errno(), os.strerror(number))


def peer_uid(channel: socket.socket) -> int:
    uid, gid = ctypes.c_uint32(), ctypes.c_uint32()
    if library().getpeereid(channel.fileno(), ctypes.byref(uid), ctypes.byref(gid)):
        raise last_error()
    return uid.value


def launchd_sockets(name: str) -> list[socket.socket]:
    """Return the sockets under `name` in the Sockets of this process's job."""
    descriptors, count = ctypes.POINTER(ctypes.c_int)(), ctypes.c_size_t()
    if error := library().launch_activate_socket(name.encode(), ctypes.byref(descriptors), ctypes.byref(count)):
        raise SandboxError(f"launchd holds no socket {name} for this job: {os.strerror(error)}.")
    sockets = [socket.socket(fileno=descriptors[index]) for index in range(count.value)]
    for each in sockets:
        each.set_inheritable(False)
    return sockets


def is_sandboxed(pid: int) -> bool:
    return bool(library().sandbox_check(pid, None, 0) == 1)


def spelled_as_stored(path: str) -> str:
    """Return the real path of something that exists. Unlike Python's, it has the stored case and Unicode form."""
    found, resolve = ctypes.create_string_buffer(4 * PATH_MAX), library().realpath
    resolve.restype = ctypes.c_char_p
    if not resolve(os.fsencode(path), found):
        raise last_error()
    return os.fsdecode(found.value)
