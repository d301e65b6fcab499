"""Writes paths into AppArmor rules."""

from __future__ import annotations

import os
import string

from ..plan import Plan

HEADING = "# Managed by aiagent.sandbox. Edits are undone by the next run.\nabi <abi/3.0>,\n\n"
PLAIN_BYTES = frozenset(f"{string.ascii_letters}{string.digits}/._-".encode())


def profile_text(name: str, rules: list[str]) -> str:
    body = "".join(f"  {rule},\n" for rule in rules)
    return f"{HEADING}profile {name} flags=(attach_disconnected, mediate_deleted) {{\n{body}}}\n"


def rules_of(plan: Plan) -> list[str]:
    (stored,) = (spec["content"] for spec in plan["prepare"] if spec["kind"] == "apparmor_profile")
    return [line[2:-1] for line in stored.splitlines() if line.startswith("  ") and line.endswith(",")]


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
