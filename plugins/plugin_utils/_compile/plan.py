"""Compiles policies and a host's facts into the request that the host applies. Pure, and free of secrets."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...module_utils._model.plan import Plan
from ...module_utils._model.resources import ResourceSpec
from ...module_utils._model.results import FORMAT_VERSION
from ...module_utils._model.tiers import TIERS, Kind
from .._policy.load import Policy
from .._policy.problems import Problems
from .backend import Backend, Facts, short_digest
from .controls import apply_waivers
from .linux import backend as native_linux
from .linux import image_tiers, vm
from .macos import backend as native_macos
from .network import check_published_ports, compile_network
from .secret_copies import brokered_keys, check_settings
from .windows import backend as native_windows
from .windows import windows_sandbox

# By the host's platform and the tier's kind.
BACKENDS: dict[tuple[str, Kind], Backend] = {
    ("Linux", "host"): native_linux,
    ("Linux", "chroot"): image_tiers,
    ("Linux", "container"): image_tiers,
    ("Linux", "vm"): vm,
    ("Darwin", "host"): native_macos,
    ("Windows", "host"): native_windows,
    ("Windows", "windows-sandbox"): windows_sandbox,
}


@dataclass
class Request:
    plans: list[Plan] = field(default_factory=list)
    shared: list[ResourceSpec] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def compile_request(
    policies: list[Policy],
    code_digests: dict[str, str],
    program_digest: str,
    facts: Facts,
    problems: Problems,
    whole_policy: Iterable[Policy] = (),
) -> Request:
    """`whole_policy` also has the agents that this deploy leaves alone, whose keys must not be copied either."""
    request, used = Request(), []
    check_published_ports(policies, problems)
    check_settings(policies, brokered_keys([*policies, *whole_policy]), problems)
    for policy in policies:
        backend = _choose_backend(policy, facts["platform"], problems)
        if not backend:
            continue
        if backend not in used:
            used.append(backend)
            backend.check_host(facts, problems)
            request.shared += [
                spec for spec in backend.shared_resources(facts, program_digest) if spec not in request.shared
            ]
        network = compile_network(policy, problems)
        compiled = backend.compile_agent(policy, code_digests.get(policy.name), network, facts, problems)
        request.notices += compiled.notices + network.notices
        plan = {
            "version": FORMAT_VERSION,
            "name": policy.name,
            "generation": short_digest(compiled.body["launch"]),
            "policy": policy.recorded_settings,
            "controls": apply_waivers(policy, compiled.controls, problems),
            "network": network.gateway,
            **compiled.body,
        }
        request.plans.append(json.loads(json.dumps(plan)))
    return request


def _choose_backend(policy: Policy, platform: str, problems: Problems) -> Backend | None:
    isolation = policy.settings["isolation"]
    built = [tier.name for tier in TIERS.values() if platform in tier.platforms]
    if not built:
        problems.add(
            "host",
            f"this release cannot confine agents on {platform}, only on {' and '.join(dict(BACKENDS.keys()))}. Leave the host out",
        )
    elif isolation not in built:
        problems.add_value(
            f"{policy.where}.isolation",
            isolation,
            f"is not built for {platform} in this release. Use {' or '.join(built)}",
        )
    return BACKENDS[platform, TIERS[isolation].kind] if isolation in built else None
