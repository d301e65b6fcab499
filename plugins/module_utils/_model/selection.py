"""Reads sandbox_only, which every playbook takes."""

from __future__ import annotations

import re

from .errors import SandboxError


def _names(value: object) -> list[str]:
    if isinstance(value, str):
        # A survey and -e NAME=VALUE can only give text. No agent's name holds any of these separators.
        names: list[object] = re.findall(r"""[^][\s,"']+""", value)
    else:
        names = value if isinstance(value, list) else [value]
    if not names or not all(map(_is_name, names)):
        raise SandboxError(f"sandbox_only: {value!r} names no agent. Give a list of names, or all.", "usage")
    return list(dict.fromkeys(map(str, names)))


def _is_name(value: object) -> bool:
    return isinstance(value, (int, str)) and not isinstance(value, bool)


def parse_names(value: object) -> list[str] | None:
    """Return the chosen names, or None for every agent."""
    return None if value is None or "all" in (names := _names(value)) else names


def require_plain_choice(value: object) -> None:
    """Refuse a choice that is missing or ambiguous, for a removal that cannot be undone."""
    if value is None:
        raise SandboxError("Say which agents to remove: set sandbox_only to a list of names, or to all.", "usage")
    if "all" in (names := _names(value)) and len(names) > 1:
        fix = "Give either the names to remove, or all."
        raise SandboxError(f"sandbox_only: {value!r} has all beside a name. {fix}", "usage")


def select(value: object, known: list[str]) -> tuple[list[str], list[str]]:
    """Return the chosen names that are known, and a notice for each that is not."""
    names = parse_names(value) or known
    notices = [
        f"sandbox_only names {name}, which this host does not have. It has: {', '.join(known) or 'none'}."
        for name in names
        if name not in known
    ]
    return [name for name in names if name in known], notices
