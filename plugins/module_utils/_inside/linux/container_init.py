"""The first process of a container. It fetches from the keeper what no engine passes in, closes the fence, and is then the stub."""

from __future__ import annotations

import ctypes
import os

from ..._model import layout
from ..._system.linux import kernel
from ..._system.linux.seccomp import install
from ..._system.posix import wire
from ..._system.posix.raw_modules import signal, socket

DROP_BOUNDING = 24
NOBODY = 65534


def _knock() -> socket.socket:
    door = socket.socket(socket.AF_UNIX)
    door.connect(layout.INSIDE_DOOR)
    return door


def arrive() -> int:
    # Now, because the host's Python is taken away once the keeper knows of this process.
    from . import stub

    orders, (channel, journal) = wire.receive(door := _knock())
    door.close()
    for number, fd in enumerate((channel, channel, journal)):
        os.dup2(fd, number)
    os.closerange(3, 256)
    if os.getsid(0) != os.getpid():
        os.setsid()
    # Before the profile, which allows no capability.
    if os.getuid() == 0:
        become(orders["id"])
    if orders["profile"]:
        with open("/proc/self/attr/apparmor/current", "wb", buffering=0) as label:
            label.write(f"changeprofile {orders['profile']}".encode())
    for program in orders["filters"]:
        install(bytes.fromhex(program))
    return stub.main()


def become(number: int) -> None:
    with open("/proc/sys/kernel/cap_last_cap", "rb") as last:
        for capability in range(int(last.read()) + 1):
            kernel.call("prctl", DROP_BOUNDING, ctypes.c_ulong(capability), None, None, None)
    os.setgroups([])
    os.setresgid(number, number, number)
    os.setresuid(number, number, number)


def hold_network() -> int:
    """The whole life of an anchor."""
    kernel.call("setns", wire.receive(door := _knock())[1][0], kernel.CLONE_NEWNET)
    os.setresuid(NOBODY, NOBODY, NOBODY)
    door.sendall(b"!")
    door.close()
    while True:
        signal.pause()
