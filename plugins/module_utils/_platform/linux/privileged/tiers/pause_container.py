"""Lets Docker's containers into an instance's network namespace.

Docker joins no namespace but another container's, so each instance has a pause container. That holds nothing of the
agent's, enters the namespace, gives up the right to do so, and sleeps for as long as the namespace exists.
Its name and its command say `anchor`, as do those of the pause containers that still run after an upgrade.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import select

from ....._model import layout
from ....._model.errors import SandboxError
from ....._model.linux.images import EMPTY_SOURCE, folder_of
from ....._model.tiers import TIERS
from ....._state.image_record import details_of
from ....._system.commands import error_output, run
from ....._system.files import read_text
from ....._system.posix import wire
from .container import Container

START_SECONDS = 60
DOCKER = TIERS["docker"]
OPTIONS = ("--detach", "--network=none", "--cap-add=sys_admin", "--cap-add=setuid")


def ensure_running(instance: str) -> str:
    """Start the instance's pause container unless it runs already, and return its name."""
    with open(layout.pause_pid_file(instance), "a+", encoding="ascii") as pid_file:
        fcntl.flock(pid_file, fcntl.LOCK_EX)
        pid_file.seek(0)
        if not _is_running(pid_file.read(), instance):
            pid_file.truncate(0)
            pid_file.write(str(_start(instance)))
    return f"agent-sandbox.{instance}.anchor"


def _is_running(pid: str, instance: str) -> bool:
    try:
        is_in_namespace = os.path.samefile(f"/proc/{pid}/ns/net", layout.network_namespace(instance))
        return is_in_namespace and read_text(f"/proc/{pid}/cmdline").endswith("\0_anchor\0")
    except OSError:
        return False


def _start(instance: str) -> int:
    """Return the host's pid for its process."""
    image_id = details_of(folder_of(DOCKER.image_format, EMPTY_SOURCE))["id"]
    with contextlib.closing(Container(instance, 0, "anchor")) as container:
        unit, network_unit = f"{container.name}.service", layout.network_unit(instance)
        run("systemctl", "stop", "--", unit, check=False)
        # The container is also removed before the start, since a power cut leaves its name taken.
        remove = " ".join([*DOCKER.client, "rm", "--force", container.name])
        settings = ["Type=oneshot", "RemainAfterExit=yes", f"ExecStartPre=-{remove}", f"ExecStop=-{remove}"]
        settings += ["Wants=docker.service", "After=docker.service", f"BindsTo={network_unit}", f"After={network_unit}"]
        properties = [f"--property={setting}" for setting in settings]
        options = [*OPTIONS, f"--hostname={os.uname().nodename}"]
        command = container.run_command(DOCKER.client, image_id, "_anchor", options)
        done = run("systemd-run", "--quiet", "--collect", f"--unit={unit}", *properties, "--", *command, check=False)
        if done.returncode or not select.select([container.listener], [], [], START_SECONDS)[0]:
            raise SandboxError(
                f"Docker could not start {container.name}. See: journalctl -u {unit}. {error_output(done)}"
            )
        connection, pid = container.accept()
    with connection, open(layout.network_namespace(instance), "rb") as namespace:
        wire.send(connection, {}, [namespace.fileno()])
        if not connection.recv(1):
            raise SandboxError(f"{container.name} could not enter the agent's network.")
    return pid
