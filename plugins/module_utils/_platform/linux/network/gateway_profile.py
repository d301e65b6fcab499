"""Reads back whether AppArmor confines a gateway, since systemd ignores a unit's profile where AppArmor is off."""

from __future__ import annotations

from ...._model import layout
from ...._model.linux.apparmor import is_enforced
from ...._model.results import CheckResult
from ...._state.manifest import HostManifest
from ...._system.linux.processes import Process


def is_deployed() -> bool:
    return any(spec.get("name") == layout.GATEWAY_PROFILE for spec in HostManifest().resources)


def check_label(gateway: Process) -> CheckResult:
    profile = layout.GATEWAY_PROFILE
    holds = is_enforced(profile, gateway.apparmor_label())
    problem = f"AppArmor does not enforce {profile} on its gateway"
    return CheckResult("apparmor.profile", holds, f"its gateway runs under {profile}, enforcing", problem)
