"""Root's side of an agent's network on a Mac: its gateways' config, and its pf anchors."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Iterator, Mapping

from ..._model.errors import SandboxError
from ..._model.macos import layout as names
from ..._model.macos.launch import mac_launch
from ..._model.plan import Plan
from ..._state.gateway_config import loopback_gateway_config
from ..._state.log_files import gateway_log, read_log
from ..._system.posix import wire
from .privileged import pf
from .privileged.accounts import numbers_of
from .privileged.running import end, gateways_of, sandboxes

ANSWER_SECONDS = 20


@contextlib.contextmanager
def gateway_session(instance: str, message: Mapping[str, object]) -> Iterator[str]:
    """Send the gateway a message, which starts it if need be, and yield the hash of its config.

    Canaries in the message last as long as the block.
    """
    with socket.socket(socket.AF_UNIX) as channel:
        channel.settimeout(ANSWER_SECONDS)
        config_hash = b""
        with contextlib.suppress(OSError):
            channel.connect(names.gateway_socket(instance))
            wire.call_gateway(channel, message)
            config_hash = channel.recv(256)
        if not config_hash:
            errors = [text for _time, text in read_log(gateway_log(instance)) if not text.startswith("{")]
            cause = errors[-1] if errors else f"See {names.LAUNCHD_LOG}."
            raise SandboxError(f"the gateway does not answer. {cause}")
        yield config_hash.decode(errors="replace")


def _enforces(instance: str, plan: Plan | None, update: bool) -> bool:
    """Return True if the gateway enforces the plan. With `update`, send it the plan's config first."""
    try:
        config = loopback_gateway_config(instance, plan)
        with gateway_session(instance, config if update else {}) as config_hash:
            return config_hash == config["stamp"]
    except SandboxError:
        return False


def network_error(name: str, plan: Plan | None) -> str | None:
    if not all(_enforces(instance, plan, update=False) for instance in gateways_of(name).values()):
        return "the gateway does not enforce the current policy"
    if not plan or not mac_launch(plan)["filtered"]:
        return None
    return next(filter(None, (pf.anchor_error(number, plan) for number in numbers_of(name))), None)


def reconcile_network(name: str, plan: Plan | None) -> None:
    """Return once revoked connections through the gateway have ended."""
    end([mark for mark, instance in gateways_of(name).items() if not _enforces(instance, plan, update=True)])
    for number in numbers_of(name):
        if plan and mac_launch(plan)["filtered"]:
            pf.enforce(number, name)
        elif plan:
            pf.forget(number)


def restart_helpers() -> None:
    """End the gateways, which come back at their next use. The helper notices an upgrade by itself."""
    end(list(sandboxes(None, "gateway")))
