"""Reads sandbox_only, which every playbook takes."""

from __future__ import annotations

import re

from .._engine.errors import SandboxError


def parse_names(value: object) -> list[str] | None:
    """None stands for every agent. -e NAME=VALUE gives a list as text, with or without its brackets and quotes."""
    if value is None:
        return None
    names = re.findall(r"""[^][\s,"']+""", value) if isinstance(value, str) else [value] if isinstance(value, int) else value
    if not isinstance(names, list) or not names or not all(isinstance(name, (int, str)) and not isinstance(name, bool) for name in names):
        raise SandboxError(f"sandbox_only: {value!r} names no agent. Give a list of names, or all.")
    return None if "all" in names else list(dict.fromkeys(map(str, names)))


def select(value: object, known: list[str]) -> tuple[list[str], list[str]]:
    """The chosen names that are known, and a notice for each that is not."""
    names = parse_names(value) or known
    notices = [
        f"sandbox_only names {name}, which this host does not have. It has: {', '.join(known) or 'none'}." for name in names if name not in known
    ]
    return [name for name in names if name in known], notices
