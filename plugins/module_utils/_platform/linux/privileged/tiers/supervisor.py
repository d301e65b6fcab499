"""The main process of a container's unit. It has the engine start the stub, and makes that stub look like a native one.

The engine runs in a scope of its own, so it costs the agent nothing of its limits. The stub is moved into this unit,
so that limits, `stop` and the journal reach it without the engine's help. The launcher then checks it like any other.
"""

from __future__ import annotations

import os
import select
import signal

from ....._model import layout
from ....._model.errors import SandboxError
from ....._system.posix import wire
from .container import ControlSocket
from .engines import ENGINES, Container

CHANNEL, JOURNAL = 0, 2
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}


def keep(engine: str, image: str, instance: str, number: str, profile: str) -> int:
    with ControlSocket(int(number)) as door:
        container = Container(f"agent-sandbox.{instance}.{door.serial}", image, instance, int(number), door.path)
        # Or the journal would file the engine's complaints under its scope.
        complaints = os.memfd_create("complaints")
        child = _start(ENGINES[engine](container), container.name, complaints)
        # Loaded while the engine works.
        from . import hardening, syscall_filters

        orders = {
            "id": int(number),
            "profile": None if profile == "-" else profile,
            "filters": syscall_filters.programs(),
        }
        if door.listener.fileno() not in select.select([door.listener.fileno(), os.pidfd_open(child)], [], [])[0]:
            raise SandboxError(
                " ".join(os.pread(complaints, 2000, 0).decode(errors="replace").split())
                or f"{engine} ended without a word."
            )
        stub, pid = door.answer()
    with stub:
        os.dup2(os.pidfd_open(pid), layout.STUB_PIDFD)
        hardening.adopt(pid)
        hardening.strip(pid)
        wire.send(stub, orders, [CHANNEL, JOURNAL])
    # The launcher must see the channel close when the stub ends.
    for fd in (0, 1):
        os.dup2(JOURNAL, fd)
    for passed_on in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(passed_on, _pass_on)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return status if status >= 0 else 128 - status


def _start(command: list[str], name: str, output: int) -> int:
    scope = [
        "systemd-run",
        "--quiet",
        "--collect",
        "--scope",
        f"--unit={name}.scope",
        "--slice=system.slice",
        "--property=Delegate=yes",
    ]
    streams = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        *((os.POSIX_SPAWN_DUP2, output, fd) for fd in (1, 2)),
    ]
    return os.posix_spawnp(scope[0], [*scope, "--", *command], ENVIRONMENT, file_actions=streams)


def _pass_on(number: int, _frame: object) -> None:
    try:  # noqa: SIM105
        signal.pidfd_send_signal(layout.STUB_PIDFD, number)
    except ProcessLookupError:
        pass  # The engine is about to tell how it ended.
