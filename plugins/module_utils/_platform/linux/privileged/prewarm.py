"""A fence that is built ahead of a person's next run, since building it is most of the time to start.

A spare is an empty root with the stub waiting in it. It has seen nothing of the person's, and is checked when it is taken.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import socket

from ...._broker.run import require_confined
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.launch import LinuxLaunch
from ...._model.linux.confinement import LOADER_PATHS
from ...._model.plan import Plan
from ...._model.tiers import tier_of
from ...._state.manifest import Manifest, runtime_folder
from ...._system.files import unlink
from ...._system.linux.processes import Process, file_identity
from ...._system.posix import wire
from .sandbox import START_SECONDS, Sandbox
from .tier_hooks import TierHooks

KEEP_SECONDS = 600


def _address(launch: LinuxLaunch) -> str:
    return os.path.join(runtime_folder("spares"), launch["instance"])


def _fence(plan: Plan, launch: LinuxLaunch) -> list[object]:
    return [plan["generation"], launch["profile"]]


def keep(plan: Plan, launch: LinuxLaunch, tier: TierHooks) -> None:
    """Builds one and waits with it, unless this instance has one already."""
    address = _address(launch)
    with (
        open(f"{address}.lock", "wb") as lock,
        socket.socket(socket.AF_UNIX) as listener,
        contextlib.suppress(SandboxError, OSError),
    ):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if Manifest(plan["name"]).startable_plan() != plan:
            return
        unlink(address)
        listener.bind(address)
        listener.listen()
        sandbox = Sandbox.start(plan, launch, "run", layout.slice_unit(plan["name"]), tier)
        # In case a deploy or a stop looked for units a moment too early.
        is_current = Manifest(plan["name"]).current == plan and not Manifest(plan["name"]).is_halted
        if is_current and select.select([listener, sandbox.channel], [], [], KEEP_SECONDS)[0] == [listener]:
            with listener.accept()[0] as taker:
                listener.close()
                lock.close()
                wire.send(
                    taker,
                    {"fence": _fence(plan, launch), "is_filtered": sandbox.is_filtered},
                    [sandbox.channel.fileno()],
                )
        else:
            sandbox.finish()


def _is_up_to_date(process: Process, launch: LinuxLaunch) -> bool:
    """Return True if a sandbox that has been waiting still has the host's current libraries and our current program."""
    sources = {layout.INSIDE_PROGRAM: layout.PROGRAM}
    if not tier_of(launch).has_image_root:
        sources.update({path: path for path in LOADER_PATHS})
    return all(process.identity(f"root{inside}") == file_identity(source) for inside, source in sources.items())


def take(plan: Plan, launch: LinuxLaunch) -> Sandbox | None:
    """None unless there is one that is as good as new."""
    try:
        with socket.socket(socket.AF_UNIX) as keeper:
            keeper.settimeout(START_SECONDS)
            keeper.connect(_address(launch))
            offer, (fd,) = wire.receive(keeper)
    except (OSError, EOFError):
        return None
    os.set_inheritable(fd, False)
    sandbox = Sandbox(socket.socket(fileno=fd))
    with contextlib.suppress(SandboxError, OSError):
        sandbox.take_hold(offer["is_filtered"])
        if offer["fence"] == _fence(plan, launch) and _is_up_to_date(sandbox.process, launch):
            require_confined(sandbox.check_for_admission(launch))
            return sandbox
    sandbox.finish()
    return None
