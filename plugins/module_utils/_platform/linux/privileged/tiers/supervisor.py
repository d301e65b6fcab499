"""The main process of a container's unit. It has the engine start the stub, and makes that stub like a native one.

The engine runs in a scope of its own, so it uses none of the agent's limits. The stub is moved into this unit, so that
limits, `stop` and the journal reach it without the engine's help. The launcher then checks it like any other stub.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal

from ....._model import layout
from ....._model.errors import SandboxError
from ....._system.posix import wire
from .container import Container
from .engines import ENGINE_COMMANDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ....._model.linux.images import ContainerConfig

LAUNCHER_FD, JOURNAL_FD = 0, 2
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}


def supervise(engine: str, image: str, instance: str, uid: str, profile: str) -> int:
    """Take the arguments that `supervisor_command` writes, and return the container's exit status."""
    with contextlib.closing(Container(instance, int(uid))) as container:
        # Not the journal, which would file the engine's errors under the engine's scope.
        engine_output = os.memfd_create("engine-output")
        engine_pid = _start_in_scope(ENGINE_COMMANDS[engine](container, image), container.name, engine_output)
        # These are loaded while the engine works, which shortens the start.
        from . import hardening, syscall_filters

        config: ContainerConfig = {
            "id": container.uid,
            "profile": None if profile == "-" else profile,
            "filters": syscall_filters.programs(),
        }
        listener = container.listener.fileno()
        if listener not in select.select([listener, os.pidfd_open(engine_pid)], [], [])[0]:
            message = " ".join(os.pread(engine_output, 2000, 0).decode(errors="replace").split())
            raise SandboxError(message or f"{engine} exited without a message.")
        connection, pid = container.accept()
    with connection:
        os.dup2(os.pidfd_open(pid), layout.STUB_PIDFD)
        hardening.move_to_own_cgroup(pid)
        hardening.remove_engine_mounts(pid)
        wire.send(connection, config, [LAUNCHER_FD, JOURNAL_FD])
    # Close our copies of the launcher's socket, so that the launcher sees it close when the stub ends.
    for fd in (0, 1):
        os.dup2(JOURNAL_FD, fd)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, _forward_signal)
    status = os.waitstatus_to_exitcode(os.waitpid(engine_pid, 0)[1])
    return status if status >= 0 else 128 - status


def _start_in_scope(command: list[str], name: str, output: int) -> int:
    scope = ["--scope", f"--unit={name}.scope", "--slice=system.slice", "--property=Delegate=yes"]
    argv = ["systemd-run", "--quiet", "--collect", *scope, "--", *command]
    outputs = [(os.POSIX_SPAWN_DUP2, output, fd) for fd in (1, 2)]
    no_input = (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)
    return os.posix_spawnp(argv[0], argv, ENVIRONMENT, file_actions=[no_input, *outputs])


def _forward_signal(number: int, _frame: object) -> None:
    # If the stub has ended, the engine is about to report how.
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(layout.STUB_PIDFD, number)
