"""Builds a sandbox ahead of a person's next run, since building it is most of the start time.

A prewarmed sandbox is an empty root with the stub waiting in it. It holds nothing of the person's, and is checked when
a run takes it.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import socket
from typing import TypedDict

from ...._broker.run import require_confined, require_in_force
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.launch import LinuxLaunch
from ...._model.layout import LOADER_PATHS
from ...._model.plan import Plan
from ...._model.tiers import tier_of
from ...._state.manifest import Manifest, runtime_folder
from ...._system.files import unlink
from ...._system.linux.processes import Process, file_identity
from ...._system.posix import wire
from .sandbox import START_SECONDS, Sandbox
from .sandbox_start import SandboxStart
from .tier_hooks import TierHooks

KEEP_SECONDS = 600


class _Offer(TypedDict):
    """What the process that waits with a sandbox sends to the run that takes it, along with the stub's channel."""

    generation: str
    profile: str | None
    is_filtered: bool


def _address(launch: LinuxLaunch) -> str:
    return os.path.join(runtime_folder("spares"), launch["instance"])


def keep(plan: Plan, launch: LinuxLaunch, tier: TierHooks) -> None:
    """Build a sandbox and wait for a run to take it, unless this instance has one already."""
    address = _address(launch)
    with (
        open(f"{address}.lock", "wb") as lock,
        socket.socket(socket.AF_UNIX) as listener,
        contextlib.suppress(SandboxError, OSError),
    ):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        require_in_force(plan)
        unlink(address)
        listener.bind(address)
        listener.listen()
        sandbox = SandboxStart(plan["generation"], launch, "run", layout.slice_unit(plan["name"]), tier).wait()
        # A deploy or a stop may have looked for units just before this one existed.
        manifest = Manifest(plan["name"])
        is_current = manifest.current == plan and not manifest.is_halted
        if not is_current or select.select([listener, sandbox.channel], [], [], KEEP_SECONDS)[0] != [listener]:
            sandbox.refuse(None)
            return
        with listener.accept()[0] as taker:
            listener.close()
            lock.close()
            offer = _Offer(generation=plan["generation"], profile=launch["profile"], is_filtered=sandbox.is_filtered)
            wire.send(taker, offer, [sandbox.channel.fileno()])


def _is_up_to_date(process: Process, launch: LinuxLaunch) -> bool:
    """Return True if a sandbox that has been waiting still has the host's current libraries and our current program."""
    sources = {layout.INSIDE_PROGRAM: layout.PROGRAM}
    if not tier_of(launch).has_image_root:
        sources.update({path: path for path in LOADER_PATHS})
    return all(process.identity(f"root{inside}") == file_identity(source) for inside, source in sources.items())


def take(plan: Plan, launch: LinuxLaunch) -> Sandbox | None:
    """Return the instance's prewarmed sandbox, if it has one that passes every check that a new one would."""
    offer: _Offer
    try:
        with socket.socket(socket.AF_UNIX) as channel:
            channel.settimeout(START_SECONDS)
            channel.connect(_address(launch))
            offer, (fd,) = wire.receive(channel)
        os.set_inheritable(fd, False)
        sandbox = Sandbox(socket.socket(fileno=fd), offer["is_filtered"])
    except (OSError, EOFError):
        return None
    with contextlib.suppress(SandboxError, OSError):
        is_same = offer["generation"] == plan["generation"] and offer["profile"] == launch["profile"]
        if is_same and _is_up_to_date(sandbox.process, launch):
            require_confined(sandbox.check_for_admission(launch))
            return sandbox
    sandbox.refuse(None)
    return None
