"""Sums up what a host can and cannot do, from the findings by which a deploy would refuse it. It needs no policy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._model.controls import CONTROLS, Missing
from ...module_utils._model.facts import Facts
from ...module_utils._model.printable import printable
from ...module_utils._model.tiers import TIERS
from .findings import EVERY_AGENT, Finding, unenforceable
from .plan import BACKENDS

PLATFORM_NAMES = {"Linux": "linux", "Darwin": "macos", "Windows": "windows"}


def assess(facts: Facts) -> dict[str, Any]:
    """Return the result of the module preflight."""
    platform = facts["platform"]
    if platform not in BACKENDS:
        cause = f"this release cannot confine agents on {platform}"
        return assess_blocked(Finding("platform-unsupported", cause, "Leave the host out", EVERY_AGENT), platform)
    findings = list(BACKENDS[platform].host_findings(facts))
    if any(finding.blocks == EVERY_AGENT for finding in findings):
        return _result(_system(facts), findings, [], {})
    blocked = {setting for finding in findings for setting in finding.blocks}
    tiers = [name for name, tier in TIERS.items() if platform in tier.platforms and f"isolation: {name}" not in blocked]
    causes = unenforceable(findings)
    controls = {}
    for control in CONTROLS.values():
        support = getattr(control.platforms, PLATFORM_NAMES[platform])
        if support and control.tier in (None, *tiers):
            controls[control.id] = support.cause if isinstance(support, Missing) else causes.get(control.id)
    return _result(_system(facts), findings, tiers, controls)


def assess_blocked(finding: Finding, system: str = "") -> dict[str, Any]:
    """Return the result for a host that cannot even give its facts."""
    return _result(system, [finding], [], {})


def _result(system: str, findings: list[Finding], tiers: list[str], causes: Mapping[str, str | None]) -> dict[str, Any]:
    return {
        "ready": bool(tiers),
        "system": printable(system),
        "tiers": tiers,
        "enforceable": [control for control, cause in causes.items() if not cause],
        "unenforceable": {control: printable(cause) for control, cause in causes.items() if cause},
        "findings": [
            {
                "id": printable(finding.id),
                "cause": printable(finding.cause),
                "remedy": printable(finding.remedy),
                "blocks": list(finding.blocks),
                "controls": list(map(printable, finding.controls)),
            }
            for finding in findings
        ],
    }


def _system(facts: Mapping[str, Any]) -> str:
    if facts["platform"] == "Darwin":
        return f"macOS {'.'.join(map(str, facts['macos']))}"
    if facts["platform"] == "Windows":
        return f"Windows build {facts['build']}"
    return str(facts["distribution"]["name"])
