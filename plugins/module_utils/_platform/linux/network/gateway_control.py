"""Root's side of a gateway: what it is told, and whether it knows."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import socket
from collections.abc import Callable, Iterator
from typing import Any

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.plan import Plan
from ...._state.gateway_config import gateway_config_for
from ...._system.posix import wire
from ..privileged import systemd
from ..privileged.running import gateway_is_running
from ..privileged.systemd import failure_cause
from . import namespace

ANSWER_SECONDS = 60


def open_stand_ins(instance: str) -> int:
    """Its lock goes to the gateway with the descriptor, and so tells whether a gateway has been given orders."""
    fd = os.open(layout.stand_ins_file(instance), os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(fd, fcntl.LOCK_EX)
    return fd


@contextlib.contextmanager
def _telling(instance: str, message: dict[str, Any]) -> Iterator[Callable[[], str]]:
    """Yields a function that waits for the answer: the stamp of the settings in force."""

    def answer() -> str:
        unit, restarts = layout.gateway_unit(instance), set()
        for _second in range(ANSWER_SECONDS):
            if select.select([channel], [], [], 1)[0]:
                with contextlib.suppress(OSError):
                    if stamp := channel.recv(256):
                        return stamp.decode(errors="replace")
                break
            # One that keeps failing at its start never takes the call.
            restarts.add(systemd.show([unit], "NRestarts")[unit].get("NRestarts"))
            if len(restarts) > 2:
                break
        raise SandboxError(f"the gateway does not answer: {failure_cause(unit)}")

    with socket.socket(socket.AF_UNIX) as channel:
        channel.settimeout(ANSWER_SECONDS)
        channel.connect(layout.gateway_socket(instance))
        wire.send(channel, message)
        yield answer


def showing_canaries(instance: str, settings: dict[str, Any]) -> contextlib.AbstractContextManager[Callable[[], str]]:
    """Starts the gateway if need be. The canaries go with this connection, and so does a gateway that only they used."""
    return _telling(instance, {"canary": settings})


def _holds(instance: str, orders: dict[str, Any], tell: bool) -> bool:
    try:
        with _telling(instance, orders if tell else {}) as answer:
            return bool(answer() == orders["stamp"])
    except (SandboxError, OSError):
        return False


def fault(name: str, plan: Plan | None) -> str | None:
    """How the running network of any of the agent's instances differs from the plan."""
    for instance in namespace.instances(name):
        if namespace.exists(instance) and not namespace.is_steered(instance, plan):
            return "the rules that lead to the gateway are missing or were changed"
        # It may be ending just now, in which case asking starts one with the right orders.
        if (
            gateway_is_running(instance)
            and not _holds(instance, gateway_config_for(name, plan), tell=False)
            and gateway_is_running(instance)
        ):
            return "the gateway does not enforce the current policy"
    return None


def bring_into_line(name: str, plan: Plan | None) -> None:
    """Returns once revoked connections have ended."""
    for instance in namespace.instances(name):
        if gateway_is_running(instance) and not _holds(instance, gateway_config_for(name, plan), tell=True):
            systemd.stop([layout.gateway_unit(instance)])
        if namespace.exists(instance) and not namespace.is_steered(instance, plan):
            namespace.steer(instance, plan)
