"""Works out from the control records which controls a plan must prove, and applies the policy's waivers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ...module_utils._model.controls import CONTROLS, Control, Missing, PlatformName
from ...module_utils._model.plan import PlannedControl
from ...module_utils._model.policy_keys import value_at
from .._policy.load import Policy
from .._policy.problems import Problems
from .findings import Finding

SHARED_GIT = "the policy says git: shared, so the agent can plant hooks that people's git runs"


def applicable_controls(
    policy: Policy, platform: PlatformName, causes: Mapping[str, str | None]
) -> dict[str, str | None]:
    """Return each control that applies, with the cause if it cannot be enforced.

    `causes` has those that depend on the host. One for a control that does not apply is ignored.
    """
    if policy.settings["git"] == "shared":
        causes = {**causes, "git.private": SHARED_GIT, "git.signing": SHARED_GIT}
    found = {}
    for control in CONTROLS.values():
        support = getattr(control.platforms, platform)
        if support and (platform in control.default_on or _asks_for(policy, control)):
            found[control.id] = support.cause if isinstance(support, Missing) else causes.get(control.id)
    return found


def apply_waivers(
    policy: Policy, applicable: Mapping[str, str | None], findings: Iterable[Finding], problems: Problems
) -> list[PlannedControl]:
    """Return the plan's controls. A waiver counts only where a control cannot be enforced, not where one broke."""
    explained = {control: finding.text for finding in findings for control in finding.controls}
    planned: list[PlannedControl] = []
    for control in CONTROLS.values():
        if control.id not in applicable or control.waiver == "impossible":
            continue
        cause = applicable[control.id]
        waived = bool(cause) and control.id in policy.settings["waive"]
        if cause and not waived and control.waiver == "required" and _asks_for(policy, control):
            problems.add(
                f"{policy.where}.{control.id}",
                f"this cannot be enforced, because {explained.get(control.id, cause)}. "
                f"To go without it, add waive: [{control.id}]",
            )
        planned.append({"id": control.id, "unenforced": cause, "waived": waived})
    return planned


def _asks_for(policy: Policy, control: Control) -> bool:
    settings = policy.settings
    return control.tier in (None, settings["isolation"]) and all(value_at(settings, key) for key in control.needs)
