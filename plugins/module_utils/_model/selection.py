"""Reads sandbox_only, which every playbook takes."""

from __future__ import annotations

import re

from .errors import SandboxError


def _words(value: object) -> list[str]:
    """-e NAME=VALUE gives a list as text, with or without its brackets and quotes."""
    names = (
        re.findall(r"""[^][\s,"']+""", value)
        if isinstance(value, str)
        else [value]
        if isinstance(value, int)
        else value
    )
    if (
        not isinstance(names, list)
        or not names
        or not all(isinstance(name, (int, str)) and not isinstance(name, bool) for name in names)
    ):
        raise SandboxError(f"sandbox_only: {value!r} names no agent. Give a list of names, or all.")
    return list(dict.fromkeys(map(str, names)))


def parse_names(value: object) -> list[str] | None:
    """None stands for every agent."""
    return None if value is None or "all" in (names := _words(value)) else names


def require_plain_choice(value: object) -> None:
    """For what cannot be undone."""
    if value is None:
        raise SandboxError("Say which agents to remove: set sandbox_only to a list of names, or to all.")
    if "all" in (names := _words(value)) and len(names) > 1:
        raise SandboxError(f"sandbox_only: {value!r} has all beside a name. Give either the names to remove, or all.")


def select(value: object, known: list[str]) -> tuple[list[str], list[str]]:
    """The chosen names that are known, and a notice for each that is not."""
    names = parse_names(value) or known
    notices = [
        f"sandbox_only names {name}, which this host does not have. It has: {', '.join(known) or 'none'}."
        for name in names
        if name not in known
    ]
    return [name for name in names if name in known], notices
