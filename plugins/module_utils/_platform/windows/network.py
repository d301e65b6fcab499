"""The deploy's side of an agent's network on Windows: its firewalls, and the gateways that the helper holds."""

from __future__ import annotations

from ..._engine.reconcile import Reconciler
from ..._model import layout
from ..._model.plan import Plan
from ..._model.windows import layout as names
from ..._state.gateway_config import loopback_gateway_config
from ..._state.instances import people_resources
from .helper_client import ask, ask_if_running
from .resources import new_builder


def _gateways(name: str) -> dict[str, str]:
    return {
        instance: stamp
        for instance, stamp in ask_if_running("census").get("gateways", {}).items()
        if layout.agent_of(instance) == name
    }


def gateway_is_running(instance: str) -> bool:
    return instance in _gateways(layout.agent_of(instance))


def network_error(name: str, plan: Plan | None) -> str | None:
    if plan and not ask_if_running("census"):
        return f"the scheduled task {names.HELPER_TASK} is not running"
    is_outdated = any(
        stamp != loopback_gateway_config(instance, plan)["stamp"] for instance, stamp in _gateways(name).items()
    )
    return "the gateway does not enforce the current policy" if is_outdated else None


def reconcile_network(name: str, plan: Plan | None) -> None:
    """Windows weighs open connections again when a filter changes."""
    builder = new_builder()
    for spec in (plan["prepare"] if plan else []) + people_resources(name):
        if spec["kind"] == "firewall":
            Reconciler(check_mode=False).ensure(builder.build(spec))
    ask("align", agent=name)
