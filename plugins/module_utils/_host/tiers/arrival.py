"""The first process of a container. It fetches from the keeper what no engine passes in, closes the fence, and is then the stub."""

from __future__ import annotations

import ctypes
import os

from .. import layout
from ..launch import kernel, wire
from ..launch.bare import signal, socket

SET_SECCOMP, DROP_BOUNDING, SET_NO_NEW_PRIVILEGES = 22, 24, 38
FILTER_MODE, INSTRUCTION_BYTES = 2, 8
NOBODY = 65534


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def _knock() -> socket.socket:
    door = socket.socket(socket.AF_UNIX)
    door.connect(layout.INSIDE_DOOR)
    return door


def arrive() -> int:
    # Now, because the host's Python is taken away once the keeper knows of this process.
    from ..launch import stub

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
        install(program)
    return stub.main()


def _prctl(option: int, first: int, second: object = None) -> None:
    kernel.call("prctl", option, ctypes.c_ulong(first), second, None, None)


def become(number: int) -> None:
    with open("/proc/sys/kernel/cap_last_cap", "rb") as last:
        for capability in range(int(last.read()) + 1):
            _prctl(DROP_BOUNDING, capability)
    os.setgroups([])
    os.setresgid(number, number, number)
    os.setresuid(number, number, number)


def install(program: bytes) -> None:
    _prctl(SET_NO_NEW_PRIVILEGES, 1)
    _prctl(SET_SECCOMP, FILTER_MODE, ctypes.byref(_Program(len(program) // INSTRUCTION_BYTES, program)))


def hold_network() -> int:
    """The whole life of an anchor."""
    kernel.call("setns", wire.receive(door := _knock())[1][0], kernel.CLONE_NEWNET)
    os.setresuid(NOBODY, NOBODY, NOBODY)
    door.sendall(b"!")
    door.close()
    while True:
        signal.pause()
