"""Admits an agent's service. systemd starts this, as root, for each connection to the launcher's socket."""

from __future__ import annotations

import os
import re
import socket

from ..._engine.errors import SandboxError
from ..._engine.files import read_text
from ..._engine.systemd import own_drop_ins
from .. import layout
from ..manifest import Manifest, Plan, runtime_folder, write_record
from . import guard
from .sandbox import Sandbox, read_secrets, require
from .view import View

# Or a Python service's output would reach the journal only when its buffer fills.
SERVICE_VARIABLES = {"PYTHONUNBUFFERED": "1"}


def record_path(name: str) -> str:
    """Tells what the service was last started with, or why it was refused."""
    return f"{layout.RUNTIME}/admitted/{name}.json"


def stamp(plan: Plan) -> list[object]:
    """Changes whenever something that a running service has already taken in changes."""
    found = [os.stat(path) for path in plan["service"]["depends_on"] if os.path.exists(path)]
    return [plan["generation"], *([entry.st_ino, entry.st_mtime_ns] for entry in found)]


def admit_service() -> int:
    sandbox = Sandbox(socket.socket(fileno=os.dup(0)))
    if not sandbox.greet():
        return 0  # systemd has logged why.
    unit = re.search(rf"/{layout.UNIT_PREFIX}([\w-]+)\.service$", read_text(f"/proc/{sandbox.pid}/cgroup"), re.MULTILINE)
    if not unit:
        sandbox.refuse("refusing to start: this unit is no agent's service.")
        return 0
    name = unit[1]
    runtime_folder("admitted")
    try:
        plan = Manifest.of_deployed(name).proved_plan()
        if not plan["service"]:
            raise SandboxError("its policy has no service.")
        if drop_ins := own_drop_ins(layout.service_unit(name)):
            raise SandboxError(f"{drop_ins[0]} changes its unit in ways that were never proved. Remove it, or deploy again.")
        launch, started_with = plan["launch"], stamp(plan)
        sandbox.require_fence(launch)
        require(guard.host_facts(launch))
        with View(launch["view"], launch["id"]) as view:
            view.attach(sandbox.pid)
        variables = {**SERVICE_VARIABLES, **launch["environment"], **read_secrets(plan)}
        write_record(record_path(name), {"stamp": started_with})
        sandbox.release(launch["command"], variables, launch["directory"])
    except (SandboxError, OSError) as error:
        write_record(record_path(name), {"refused": str(error)})
        sandbox.refuse(f"refusing to start {name}: {error}")
    return 0
