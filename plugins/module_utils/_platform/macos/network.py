"""Root's side of an agent's network on a Mac: what its gateways are told, and its pf anchors."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Iterator
from typing import Any

from ..._model import layout
from ..._model.errors import SandboxError
from ..._model.macos import layout as names
from ..._model.plan import Plan
from ..._state.gateway_config import loopback_gateway_config
from ..._state.log_files import gateway_log, read_log
from ..._system.posix import wire
from .accounts import numbers_of
from .privileged import pf
from .running import end, sandboxes

ANSWER_SECONDS = 20


def _gateways(name: str) -> dict[int, str]:
    return {mark: record["serves"] for mark, record in sandboxes(name, "gateway").items()}


def gateway_is_running(instance: str) -> bool:
    return instance in _gateways(layout.agent_of(instance)).values()


@contextlib.contextmanager
def telling(instance: str, message: dict[str, Any]) -> Iterator[str]:
    """Starts the gateway if need be, and yields the stamp of its settings. Canaries last as long as the block."""
    with socket.socket(socket.AF_UNIX) as channel:
        channel.settimeout(ANSWER_SECONDS)
        stamp = b""
        with contextlib.suppress(OSError):
            channel.connect(names.gateway_socket(instance))
            wire.send(channel, message)
            stamp = channel.recv(256)
        if not stamp:
            last_words = [text for _time, text in read_log(gateway_log(instance)) if not text.startswith("{")][-1:]
            raise SandboxError(f"the gateway does not answer. {' '.join(last_words) or f'See {names.LAUNCHD_LOG}.'}")
        yield stamp.decode(errors="replace")


def _holds(instance: str, plan: Plan | None, tell: bool) -> bool:
    try:
        orders = loopback_gateway_config(instance, plan)
        with telling(instance, orders if tell else {}) as stamp:
            return bool(stamp == orders["stamp"])
    except SandboxError:
        return False


def _filter_fault(name: str, plan: Plan | None) -> str | None:
    faults = (pf.fault(number, plan) for number in numbers_of(name)) if plan and plan["launch"]["filtered"] else ()
    return next(filter(None, faults), None)


def network_error(name: str, plan: Plan | None) -> str | None:
    if not all(_holds(instance, plan, tell=False) for instance in _gateways(name).values()):
        return "the gateway does not enforce the current policy"
    return _filter_fault(name, plan)


def reconcile_network(name: str, plan: Plan | None) -> None:
    """Returns once revoked connections through the gateway have ended."""
    end([mark for mark, instance in _gateways(name).items() if not _holds(instance, plan, tell=True)])
    for number in numbers_of(name):
        if plan and plan["launch"]["filtered"]:
            pf.enforce(number, name)
        elif plan:
            pf.forget(number)


def renew_helpers() -> None:
    """The helper sees to itself. Gateways come back at their next use."""
    end(list(sandboxes(None, "gateway")))
