"""Compiles policies and a host's facts into the request that the host applies. It is pure, and stores no secret."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ...module_utils._model.facts import Facts
from ...module_utils._model.launch import Launch
from ...module_utils._model.network.certificates import store_spec
from ...module_utils._model.plan import Plan, PlannedCertificate
from ...module_utils._model.resources import ResourceSpec
from ...module_utils._model.results import FORMAT_VERSION
from ...module_utils._model.tiers import TIERS, Kind
from .._policy.load import Policy
from .._policy.problems import Problems
from .backend import Compiled, short_digest
from .briefing import briefing_text, with_briefing, with_briefing_in_home
from .controls import apply_waivers
from .findings import Finding, refuse_blocked, warnings
from .linux import backend as linux
from .linux import findings as linux_findings
from .linux import image_tiers, vm
from .macos import backend as macos
from .macos import findings as macos_findings
from .network import Network, check_published_ports, compile_network
from .platform_keys import without_missing_keys
from .platform_presets import check_presets
from .secret_copies import brokered_keys, check_settings
from .windows import backend as windows
from .windows import findings as windows_findings
from .windows import host as windows_host
from .windows import windows_sandbox


class Backend(NamedTuple):
    """A platform's compiler. Each function takes that platform's own type of facts, which is why they are Any here."""

    host_findings: Callable[[Any], Iterable[Finding]]
    shared_resources: Callable[[Any, str], list[ResourceSpec]]
    compile_agent: dict[Kind, Callable[[Policy, str | None, Network, Any, Problems], Compiled[Launch]]]


BACKENDS = {
    "Linux": Backend(
        linux_findings.host_findings,
        linux.shared_resources,
        {
            "host": linux.compile_agent,
            "chroot": image_tiers.compile_agent,
            "container": image_tiers.compile_agent,
            "vm": vm.compile_agent,
        },
    ),
    "Darwin": Backend(macos_findings.host_findings, macos.shared_resources, {"host": macos.compile_agent}),
    "Windows": Backend(
        windows_findings.host_findings,
        windows_host.shared_resources,
        {"host": windows.compile_agent, "windows-sandbox": windows_sandbox.compile_agent},
    ),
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
    certificates: Mapping[str, list[PlannedCertificate]] | None = None,
) -> Request:
    """`whole_policy` also has the agents that this deploy leaves alone, whose keys must not be copied either."""
    check_published_ports(policies, problems)
    check_settings(policies, brokered_keys([*policies, *whole_policy]), problems)
    supported = [policy for policy in policies if _check_tier(policy, facts["platform"], problems)]
    if not supported:
        return Request()
    backend = BACKENDS[facts["platform"]]
    findings = list(backend.host_findings(facts))
    refuse_blocked(findings, supported, problems)
    request = Request(shared=backend.shared_resources(facts, program_digest), notices=warnings(findings))
    for written in supported:
        policy = without_missing_keys(written, facts["platform"], problems, request.notices)
        check_presets(policy, facts["platform"], problems, request.notices)
        if facts["platform"] != "Linux":
            policy = with_briefing_in_home(policy, request.notices)
        planned = (certificates or {}).get(policy.name, [])
        anchors = "".join(each["anchor"] for each in planned if each["role"] != "proof")
        briefing = briefing_text(policy, facts["platform"])
        network, compiled = _compile(policy, briefing, anchors, code_digests, facts, problems)
        identity = compiled.launch
        if policy.settings["briefing"]["files"]:
            # The text lists the allowed hosts, and a change of those must not restart a service.
            identity = _compile(policy, "", anchors, code_digests, facts, Problems())[1].launch
        request.notices += compiled.notices + network.notices
        plan: Plan = {
            "version": FORMAT_VERSION,
            "name": policy.name,
            "generation": short_digest(identity),
            "policy": policy.recorded_settings,
            "controls": apply_waivers(policy, compiled.controls, findings, problems),
            "network": network.gateway,
            "prepare": compiled.prepare + [store_spec(policy.name, each) for each in planned],
            "activate": compiled.activate,
            "launch": compiled.launch,
            "service": compiled.service,
            "files": compiled.files,
            "people": compiled.people,
        }
        if planned:
            plan["certificates"] = planned
        if compiled.people and compiled.profile_rules:
            plan["profile_rules"] = compiled.profile_rules
        # Tuples become lists, so that the plan equals what the host reads back from its manifest.
        request.plans.append(json.loads(json.dumps(plan)))
    return request


def _compile(
    policy: Policy, briefing: str, anchors: str, code_digests: dict[str, str], facts: Facts, problems: Problems
) -> tuple[Network, Compiled[Launch]]:
    policy = with_briefing(policy, briefing)
    network = replace(compile_network(policy, problems), anchors=anchors)
    compile_agent = BACKENDS[facts["platform"]].compile_agent[TIERS[policy.settings["isolation"]].kind]
    return network, compile_agent(policy, code_digests.get(policy.name), network, facts, problems)


def _check_tier(policy: Policy, platform: str, problems: Problems) -> bool:
    isolation = policy.settings["isolation"]
    built = [name for name, tier in TIERS.items() if platform in tier.platforms]
    if not built:
        cause = f"this release cannot confine agents on {platform}, only on {' and '.join(BACKENDS)}"
        problems.add("host", f"{cause}. Leave the host out")
    elif isolation not in built:
        error = f"is not built for {platform} in this release. Use {' or '.join(built)}"
        problems.add_value(f"{policy.where}.isolation", isolation, error)
    return isolation in built
