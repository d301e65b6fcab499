"""Renders AppArmor rules and profiles: an agent's on the controller, and each person's on the host."""

from __future__ import annotations

import string

from ..plan import Plan

HEADING = "# Managed by aiagent.sandbox. Edits are undone by the next run.\nabi <abi/3.0>,\n\n"
PLAIN_BYTES = frozenset(f"{string.ascii_letters}{string.digits}/._-".encode())
# The labels of processes that run under the same profile. Where the kernel has stacked `unconfined` on it, a program
# that has a profile on the host gets that one in the stack instead. The kernel sorts a stack by name.
OWN_LABELS = ("@{profile_name}", "@{profile_name}//&**", "**//&@{profile_name}")


def is_enforced(profile: str, label: str) -> bool:
    """Return True if a new process with this label is confined by the profile.

    With kernel.apparmor_restrict_unprivileged_unconfined, the kernel stacks the profile on `unconfined` instead of
    changing to it. A stack allows only what each of its profiles allows.
    """
    return label in (f"{profile} (enforce)", f"{profile}//&unconfined (enforce)")


def profile_text(name: str, rules: list[str]) -> str:
    """An empty string among the rules makes a blank line, and one that starts with # a comment."""
    lines = (f"  {rule}" if rule.startswith("#") else f"  {rule}," if rule else "" for rule in rules)
    return "\n".join([f"{HEADING}profile {name} flags=(attach_disconnected, mediate_deleted) {{", *lines, "}\n"])


def rules_of(plan: Plan) -> list[str]:
    if "profile_rules" in plan:
        return list(plan["profile_rules"])
    # A plan of 0.2.0 has only its profile's text, with one rule on each indented line.
    (text,) = (spec["content"] for spec in plan["prepare"] if spec["kind"] == "apparmor_profile")
    return [line.strip().removesuffix(",") for line in text.splitlines() if line.startswith("  ")]


def tree_rule(path: str, write: bool) -> str:
    """Return the rule that grants a path and all beneath it."""
    return f'"{escape(path)}{{,/,/**}}" {"rwlkmix" if write else "rkmix"}'


def escape(path: str) -> str:
    """Return a path as a pattern that matches nothing else."""
    return "".join(
        chr(byte) if byte in PLAIN_BYTES else f"\\x{byte:02x}" for byte in path.encode(errors="surrogateescape")
    )


def hiding_rules(path: str, mask_is_agents: bool) -> list[str]:
    """Return rules that deny a hidden path, yet let the empty mask over it be read.

    AppArmor knows both by the same path, so they are told apart by whether the agent owns them.
    """
    pattern = f'"{escape(path)}{{,/,/**}}"'
    return [f"audit deny {pattern} wlx", f"audit deny {'other' if mask_is_agents else 'owner'} {pattern} rkm"]
