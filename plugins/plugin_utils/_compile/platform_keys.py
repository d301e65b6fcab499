"""Refuses the policy keys that a host's platform lacks, as each key's record says."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from ...module_utils._model.controls import Missing
from ...module_utils._model.policy import PolicySettings
from ...module_utils._model.policy_keys import POLICY_KEYS, is_set
from .._policy.load import Policy
from .._policy.problems import Problems

# By the name in a host's facts. In lower case, each is a field of Platforms.
PLATFORM_NAMES = {"Linux": "Linux", "Darwin": "macOS", "Windows": "Windows"}


def without_missing_keys(policy: Policy, system: str, problems: Problems, notices: list[str]) -> Policy:
    """Return the policy without the keys that the platform lacks.

    Each is a problem, unless only a preset sets it: a preset serves every platform, so that is a notice.
    """
    platform, settings, left_out = PLATFORM_NAMES[system], dict(policy.settings), []
    for key in POLICY_KEYS.values():
        support = getattr(key.platforms, platform.lower())
        if not isinstance(support, Missing) or not is_set(settings, key.name):
            continue
        settings = _emptied(settings, key.name.split("."))
        if key.name in policy.own_keys:
            fix = "Remove it, or set it only for other hosts"
            problems.add(f"{policy.where}.{key.name}", f"{platform} does not have this key: {support.cause}. {fix}")
        else:
            left_out.append(key.name)
    if left_out:
        notices.append(f"{policy.where}: {platform} does not have these keys of its presets: {', '.join(left_out)}.")
    return replace(policy, settings=cast(PolicySettings, settings))


def _emptied(section: Mapping[str, Any], parts: list[str]) -> dict[str, Any]:
    """Return a copy in which the key at `parts` is empty or false."""
    copy = dict(section)
    for name, value in section.items():
        if parts[0] in (name, "VAR"):
            copy[name] = _emptied(value, parts[1:]) if parts[1:] else type(value)()
    return copy
