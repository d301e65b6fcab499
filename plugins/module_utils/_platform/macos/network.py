"""Root's side of an agent's network on a Mac: its gateways' config, and its pf anchors."""

from __future__ import annotations

from ..._model.errors import SandboxError
from ..._model.layout import agent_of
from ..._model.macos.launch import mac_launch
from ..._model.plan import Plan
from ..._state.gateway_config import loopback_gateway_config
from ..._state.manifest import Manifest, agent_names
from ..._state.state_file import DamagedRecord
from .privileged import pf
from .privileged.accounts import numbers_of
from .privileged.gateway_calls import gateway_session
from .privileged.running import end, gateways_of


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
    return next(filter(None, (pf.anchor_error(number, name, plan) for number in numbers_of(name))), None)


def _update_gateways(name: str, plan: Plan | None) -> None:
    end([mark for mark, instance in gateways_of(name).items() if not _enforces(instance, plan, update=True)])


def reconcile_network(name: str, plan: Plan | None) -> None:
    """Return once revoked connections through the gateway have ended."""
    _update_gateways(name, plan)
    for number in numbers_of(name):
        if plan and mac_launch(plan)["filtered"]:
            pf.enforce(number, name)
        elif plan:
            pf.forget(number)


def end_gateway(instance: str) -> None:
    end([mark for mark, served in gateways_of(agent_of(instance)).items() if served == instance])


def restart_helpers() -> None:
    """Call each gateway, which then notices an upgrade and retires. The helper notices one at its next call too."""
    for name in agent_names():
        try:
            _update_gateways(name, Manifest(name).current)
        except DamagedRecord:
            end(list(gateways_of(name)))
