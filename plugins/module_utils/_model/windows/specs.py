"""Builds the resource specs that both the controller and the host need: an instance's, and a grant's ACL entries."""

from __future__ import annotations

import ntpath

from ..resources import ResourceSpec
from . import layout, sddl

# Whether it allows, whether what lies beneath inherits it, and the rights.
Rule = tuple[bool, bool, int]

# The entries of each mode. An explicit entry takes precedence over an inherited one, and on one path a denial wins.
RULES: dict[str, list[Rule]] = {
    "pass": [(True, False, sddl.PASS)],
    "read": [(True, True, sddl.READ), (False, True, sddl.ANY_CHANGE)],
    "write": [(True, True, sddl.MODIFY)],
    "pin": [(False, False, sddl.REPLACING)],
    "hide": [(False, True, sddl.ANY_USE)],
    "no changes": [(False, True, sddl.ANY_CHANGE)],
    "no new names": [(False, False, sddl.ADDING)],
}
# The other modes are satisfied if their path is gone.
NEED_THEIR_PATH = {"read", "write", "hide"}
OWN_FOLDERS = ("home", "data", "temp")


def access_key(path: str, trustees: list[str]) -> str:
    return f"entries for {trustees[0]} on {path}"


def old_access_key(agent: str) -> str:
    return f"earlier grants of {agent}"


def reaches_beneath(spec: ResourceSpec) -> bool:
    """Return True if what lies beneath the spec's path inherits any of its entries."""
    return any(inherited for mode in spec["modes"] for _allows, inherited, _rights in RULES[mode])


def parents(path: str) -> list[str]:
    """Return the folders above a path, the nearest first."""
    parent = ntpath.dirname(path)
    return [parent, *parents(parent)] if parent != path else []


class Grants:
    """Collects which of RULES apply to each path, for one set of trustees."""

    def __init__(self) -> None:
        self._modes: dict[str, set[str]] = {}
        self._spellings: dict[str, str] = {}

    def mark(self, path: str, mode: str) -> None:
        self._modes.setdefault(self._spellings.setdefault(path.lower(), path), set()).add(mode)

    def show(self, path: str, mode: str) -> None:
        self.guard(path, mode)
        if mode == "write":
            self.mark(path, "pin")
        for parent in parents(path):
            self.mark(parent, "pass")

    def guard(self, path: str, mode: str) -> None:
        """Mark the path, and pin every folder above it, so that it cannot be moved away and made anew."""
        self.mark(path, mode)
        for parent in parents(path):
            self.mark(parent, "pin")

    def specs(self, trustees: list[str]) -> list[ResourceSpec]:
        """Return denials, then read grants, then write grants, so that nothing is open while they are applied."""

        def order(path: str) -> tuple[bool, bool, str]:
            return bool({"read", "write"} & self._modes[path]), "write" in self._modes[path], path.lower()

        return [
            {"kind": "access", "path": path, "trustees": trustees, "modes": sorted(self._modes[path])}
            for path in sorted(self._modes, key=order)
        ]


def instance_resources(
    agent: str, account: str, number: int, folder: str, is_contained: bool, is_service: bool
) -> list[ResourceSpec]:
    """Return an instance's resources in order. The account gets its firewall before anything else."""
    trustees = layout.account_trustees(account)
    specs: list[ResourceSpec] = [
        {"kind": "local_user", "name": account, "groups": [layout.group(agent)], "control": "account.unprivileged"},
        {
            "kind": "firewall",
            "agent": agent,
            "account": account,
            "number": number,
            "publishes": is_service,
            "control": "network.direct",
        },
    ]
    if is_contained:
        specs.append({"kind": "loopback_exemption", "package": trustees[1], "control": "network.gateway"})
    specs.append({"kind": "directory", "path": folder})
    for path in (f"{folder}\\{name}" for name in OWN_FOLDERS):
        specs.append({"kind": "agent_directory", "path": path, "trustees": trustees, "control": "files.private"})
    return specs
