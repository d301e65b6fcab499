"""Writes paths into AppArmor rules."""

from __future__ import annotations

import os
import string

PLAIN_BYTES = frozenset(f"{string.ascii_letters}{string.digits}/._-".encode())


def escape(path: str) -> str:
    """A path as a pattern that matches nothing else."""
    return "".join(
        chr(byte) if byte in PLAIN_BYTES else f"\\x{byte:02x}" for byte in path.encode(errors="surrogateescape")
    )


def hiding_rules(path: str, cover_is_agents: bool) -> list[str]:
    """Return rules that deny a hidden path, yet let the empty cover over it be read.

    AppArmor knows both by the same path, so they are told apart by whether the agent owns them.
    """
    pattern = f'"{escape(path)}{{,/,/**}}"'
    return [f"audit deny {pattern} wlx", f"audit deny {'other' if cover_is_agents else 'owner'} {pattern} rkm"]


def folders_above(paths: list[str]) -> list[str]:
    above = set()
    for path in paths:
        while (path := os.path.dirname(path)) != "/":
            above.add(path)
    return sorted(above)
