"""Finds variables that were meant to be ours. Ansible takes any name, so their values would be silently ignored."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils._model.errors import SandboxError
from .templating import Template
from .variables import is_agents_variable

# Users may expect a suffix to work on each of these, though only sandbox_agents takes one.
MAPPINGS = ("sandbox_agents", "sandbox_defaults", "sandbox_presets")
# What stop, resume and remove read. No mistake in another variable may hold them up.
COMMAND_VARIABLES = ("sandbox_only", "sandbox_purge", "sandbox_reason", "sandbox_serial")
VARIABLES = (
    *MAPPINGS,
    *COMMAND_VARIABLES,
    "sandbox_preflight_strict",
    "sandbox_presets_dir",
    "sandbox_report_bare",
    "sandbox_report_dir",
    "sandbox_report_prove",
    "sandbox_report_strict",
    "sandbox_root",
    "sandbox_windows_python",
)


def misspelling_error(
    variables: Mapping[str, Any], template: Template, among: Collection[str] = VARIABLES
) -> SandboxError | None:
    """Return an error that names each near miss of a variable in `among`, or None if there is none."""
    lines = near_misses(variables, template, among)
    return SandboxError("\n".join([*lines, "Nothing was changed."]), "policy-invalid") if lines else None


def near_misses(variables: Mapping[str, Any], template: Template, among: Collection[str]) -> list[str]:
    """Return a line for each near miss of a variable in `among`."""
    lines = []
    for name in sorted(variables):
        if name in VARIABLES or is_agents_variable(name):
            continue
        meant = _nearest(name, VARIABLES) or _meant_with_suffix(name, variables[name], template)
        if meant and meant in among and not _is_registered_result(variables[name]):
            lines.append(f"The variable {name} is not read. Did you mean {meant}? If it is your own, rename it.")
    return lines


def _nearest(name: str, known: Collection[str]) -> str | None:
    typed = _letters(name)
    return next((other for other in known if _within_one_edit(typed, _letters(other))), None)


def _letters(name: str) -> str:
    """Case, separators and a plural's s do not count as typing mistakes of their own."""
    return name.lower().replace("_", "").replace("-", "").removesuffix("s")


def _within_one_edit(one: str, other: str) -> bool:
    """Return True if at most one letter was added, dropped, replaced, or swapped with the next."""
    if abs(len(one) - len(other)) > 1:
        return False
    while one and one[0] == other[:1]:
        one, other = one[1:], other[1:]
    is_swapped = one[:2] == other[:2][::-1] and one[2:] == other[2:]
    return is_swapped or one[1:] in (other, other[1:]) or one == other[1:]


def _meant_with_suffix(name: str, value: Any, template: Template) -> str | None:
    """Only a mapping counts: sandbox_agent_web may be a policy, while sandbox_agent_name is the user's own."""
    stems = [name[: separator.start()] for separator in re.finditer("[_-]", name)]
    meant = next(filter(None, (_nearest(stem, MAPPINGS) for stem in stems)), None)
    if not meant:
        return None
    try:
        return meant if isinstance(value, Mapping) or isinstance(template(value), Mapping) else None
    except AnsibleError:
        return None


def _is_registered_result(value: Any) -> bool:
    return isinstance(value, Mapping) and isinstance(value.get("changed"), bool)
