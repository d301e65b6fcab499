"""The network namespace that an instance's service and runs share. It has a loopback interface and nothing else."""

from __future__ import annotations

import contextlib
import fcntl
import os
import socket
import struct

from ..._engine.files import unlink
from .. import layout
from ..manifest import runtime_folder
from . import kernel

SET_INTERFACE_FLAGS, INTERFACE_UP = 0x8914, 0x1


def create(name: str) -> None:
    destroy(name)
    runtime_folder("network")
    kernel.call("unshare", kernel.CLONE_NEWNET)
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", INTERFACE_UP))
    place = os.open(layout.network_namespace(name), os.O_CREAT | os.O_EXCL, 0o600)
    kernel.attach(kernel.clone_mount(os.open("/proc/self/ns/net", os.O_PATH)), place)


def destroy(name: str) -> None:
    path = layout.network_namespace(name)
    with contextlib.suppress(OSError):
        kernel.detach(path)
    unlink(path)
