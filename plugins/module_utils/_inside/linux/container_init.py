"""The first process of a container. It gets its config from the supervisor, confines itself, and becomes the stub."""

from __future__ import annotations

import ctypes
import os

from ..._model import layout
from ..._system.linux import kernel, seccomp
from ..._system.posix import wire
from ..._system.posix.raw_modules import signal, socket

# Imported before this process connects, because the supervisor then unmounts the host's Python.
from . import stub

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..._model.linux.images import ContainerConfig

PR_CAPBSET_DROP = 24
NOBODY = 65534


def _connect() -> socket.socket:
    supervisor = socket.socket(socket.AF_UNIX)
    supervisor.connect(layout.INSIDE_CONTROL_SOCKET)
    return supervisor


def main() -> int:
    config: ContainerConfig
    config, (launcher, journal) = wire.receive(supervisor := _connect())
    supervisor.close()
    for number, fd in enumerate((launcher, launcher, journal)):
        os.dup2(fd, number)
    os.closerange(3, 256)
    if os.getsid(0) != os.getpid():
        os.setsid()
    # Before the profile, which allows no capability.
    if os.getuid() == 0:
        drop_privileges(config["id"])
    if config["profile"]:
        with open("/proc/self/attr/apparmor/current", "wb", buffering=0) as label:
            label.write(f"changeprofile {config['profile']}".encode())
    for program in config["filters"]:
        seccomp.install(bytes.fromhex(program))
    return stub.main()


def drop_privileges(account_id: int) -> None:
    """Empty the capability bounding set, and change to the agent's user and group."""
    with open("/proc/sys/kernel/cap_last_cap", "rb") as last:
        for capability in range(int(last.read()) + 1):
            kernel.call("prctl", PR_CAPBSET_DROP, ctypes.c_ulong(capability), None, None, None)
    os.setgroups([])
    os.setresgid(account_id, account_id, account_id)
    os.setresuid(account_id, account_id, account_id)


def pause() -> int:
    """Run a pause container: enter the network namespace that the supervisor sends, leave root, and sleep."""
    _message, (namespace,) = wire.receive(supervisor := _connect())
    kernel.call("setns", namespace, kernel.CLONE_NEWNET)
    os.setresuid(NOBODY, NOBODY, NOBODY)
    supervisor.sendall(b"!")
    supervisor.close()
    while True:
        signal.pause()
