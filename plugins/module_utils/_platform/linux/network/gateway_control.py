"""Root's side of a gateway: asks which config it enforces, and gives it a new one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.network.settings import CanarySettings
from ...._model.plan import Plan
from ...._model.results import CheckResult
from ...._state.gateway_config import gateway_config_for
from ..privileged import systemd
from ..privileged.gateway_calls import calling
from ..privileged.inspector import gateway_is_running
from . import namespace, resolver

NO_RESOLVER = (
    f"the gateway does not read the host's {resolver.RESOLV_CONF}, so it cannot resolve names as the host does"
)


def showing_canaries(instance: str, settings: CanarySettings) -> contextlib.AbstractContextManager[Callable[[], str]]:
    """Start the gateway if need be. The canaries end with the block, and so does a gateway that only they have used."""
    return calling(instance, {"canary": settings})


def _enforces(instance: str, plan: Plan | None, update: bool) -> bool:
    config = gateway_config_for(layout.agent_of(instance), plan)
    try:
        with calling(instance, config if update else None) as await_answer:
            return await_answer().partition(" ")[0] == config["stamp"]
    except (SandboxError, OSError):
        return False


def check_resolver(instance: str, plan: Plan | None) -> list[CheckResult]:
    """Return no result if the agent may reach nothing, or if its gateway does not say. One of 0.2.0 does not."""
    if not plan or not resolver.is_needed_by(plan):
        return []
    before = resolver.settings_digest()
    try:
        with calling(instance, None) as await_answer:
            gateways = await_answer().partition(" ")[2]
    except (SandboxError, OSError):
        return []
    # The host may have changed networks meanwhile.
    is_same = gateways in (before, resolver.settings_digest())
    claim = f"its gateway reads the same {resolver.RESOLV_CONF} as the host"
    return [CheckResult("network.gateway", is_same, claim, NO_RESOLVER)] if gateways else []


def _has_lost_resolver(instance: str, plan: Plan | None) -> bool:
    return gateway_is_running(instance) and not all(result.holds for result in check_resolver(instance, plan))


def end_gateway(instance: str) -> None:
    if gateway_is_running(instance):
        systemd.stop([layout.gateway_unit(instance)])


def network_error(name: str, plan: Plan | None) -> str | None:
    for instance in namespace.instances(name):
        if namespace.has_wrong_rules(instance, plan):
            return "the rules that lead to the gateway are missing or were changed"
        # A gateway may fail to answer because it is ending just now. The next one starts with the right config.
        is_outdated = gateway_is_running(instance) and not _enforces(instance, plan, update=False)
        if is_outdated and gateway_is_running(instance):
            return "the gateway does not enforce the current policy"
        if _has_lost_resolver(instance, plan):
            return NO_RESOLVER
    return None


def reconcile_network(name: str, plan: Plan | None) -> None:
    """Return once the connections that the plan no longer allows have ended."""
    for instance in namespace.instances(name):
        if gateway_is_running(instance) and not _enforces(instance, plan, update=True):
            systemd.stop([layout.gateway_unit(instance)])
        if _has_lost_resolver(instance, plan):
            systemd.stop([layout.gateway_unit(instance)])
        if namespace.has_wrong_rules(instance, plan):
            namespace.load_rules(instance, plan)
