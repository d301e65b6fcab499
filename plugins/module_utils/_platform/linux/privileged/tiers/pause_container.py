"""Lets Docker's containers into an instance's network namespace.

Docker joins no namespace but another container's. The anchor is that container. It holds nothing of the agent's,
enters the namespace, gives up the right to do so, and sleeps for as long as the namespace lasts.
"""

from __future__ import annotations

import fcntl
import os
import select

from ....._model import layout
from ....._model.errors import SandboxError
from ....._state.image_record import EMPTY, details_of, folder_of
from ....._system.commands import complaint, run
from ....._system.files import read_text
from ....._system.posix import wire
from .. import systemd
from .container import ControlSocket
from .engines import CLIENTS, Container, run_command

ARRIVAL_SECONDS = 60


def anchor_for(instance: str) -> str:
    """Its name, once it runs."""
    name, namespace = f"agent-sandbox.{instance}.anchor", layout.network_namespace(instance)
    with open(layout.anchor_file(instance), "a+", encoding="ascii") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        record.seek(0)
        if not _holds(record.read(), namespace):
            record.truncate(0)
            record.write(str(_start(name, instance)))
    return name


def _holds(pid: str, namespace: str) -> bool:
    try:
        return os.path.samefile(f"/proc/{pid}/ns/net", namespace) and read_text(f"/proc/{pid}/cmdline").endswith(
            "\0_anchor\0"
        )
    except OSError:
        return False


def _start(name: str, instance: str) -> int:
    unit, remove = f"{name}.service", " ".join([*CLIENTS["docker"], "rm", "--force", name])
    systemd.stop([unit])
    # Before its start too, since a power cut leaves its name taken.
    settings = [
        "Type=oneshot",
        "RemainAfterExit=yes",
        f"ExecStartPre=-{remove}",
        f"ExecStop=-{remove}",
        "Wants=docker.service",
        "After=docker.service",
    ]
    settings += [f"{relation}={layout.network_unit(instance)}" for relation in ("BindsTo", "After")]
    with ControlSocket(0) as door:
        options = (
            "--detach",
            "--network=none",
            f"--hostname={os.uname().nodename}",
            "--cap-add=sys_admin",
            "--cap-add=setuid",
        )
        command = run_command(
            "docker",
            Container(name, "", instance, 0, door.path),
            details_of(folder_of(EMPTY))["id"],
            "_anchor",
            *options,
        )
        done = run(
            "systemd-run",
            "--quiet",
            "--collect",
            f"--unit={unit}",
            *(f"--property={line}" for line in settings),
            "--",
            *command,
            check=False,
        )
        if done.returncode or not select.select([door.listener], [], [], ARRIVAL_SECONDS)[0]:
            raise SandboxError(f"Docker could not start {name}. See: journalctl -u {unit}. {complaint(done)}")
        anchor, pid = door.answer()
    with anchor, open(layout.network_namespace(instance), "rb") as namespace:
        wire.send(anchor, {}, [namespace.fileno()])
        if not anchor.recv(1):
            raise SandboxError(f"{name} could not enter the agent's network.")
    return pid
