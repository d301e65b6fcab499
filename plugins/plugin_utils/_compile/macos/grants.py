"""Decides how a Mac opens each path of files.read, files.write and files.hide: its rule, and the ACL entries behind it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ....module_utils._model import layout
from ....module_utils._model.macos.acl import RIGHTS, Access
from ....module_utils._model.macos.forbidden import danger
from ....module_utils._model.macos.seatbelt import SYSTEM_PATHS, Rule, path_fault
from ....module_utils._model.paths import inside_any
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..backend import Facts
from ..grant_errors import content_fault, hides_nothing, place_fault


@dataclass
class Grants:
    # Real paths on the host, less what a stronger rule overrides.
    files: dict[str, list[str]] = field(default_factory=lambda: {"read": [], "write": [], "hide": []})
    # Root's links on the way to them.
    links: list[str] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def covers(self, mode: str, path: str) -> bool:
        return inside_any(path, self.files[mode])

    def rules(self) -> list[Rule]:
        return [
            *(("notice", link) for link in self.links),
            *((mode, path) for mode, paths in self.files.items() for path in paths),
        ]


def _host_fault(found: dict[str, Any], mode: str, group: str) -> str | None:
    if fault := content_fault(found, mode, str.casefold):
        return fault
    owner = found["owner"]
    closed = [(above["path"], "pass") for above in found["closed_above"] if not above["owner"]["lends"]]
    closed += [(found["path"], mode)] * (not owner["lends"] and not (mode == "read" and found["public"]))
    if closed and not found[mode]:
        path, level = closed[0]
        entry = f"group:{group} allow {RIGHTS[level]}"
        return f"is closed to {group} by {path}. Give that to a person, or deploy once without it and run chmod +a '{entry}' on it"
    return None


def _accesses(found: dict[str, Any], mode: str, group: str) -> list[Access]:
    """By modes alone: what the agent may do now includes what an earlier deploy gave it."""
    places = [(above, "pass") for above in reversed(found["closed_above"])] + [(found, mode)] * (
        mode == "write" or not found["public"]
    )
    return [
        Access(place["path"], level, group, place["owner"]["name"])
        for place, level in places
        if place["owner"]["lends"]
    ]


def compile_grants(policy: Policy, facts: Facts, problems: Problems) -> Grants:
    described, group, grants = facts["agents"][policy.name]["paths"], layout.account_name(policy.name), Grants()
    for mode in ("hide", "write", "read"):
        for typed in sorted(policy.host_paths[mode], key=lambda typed: described[typed]["path"]):
            found, key = described[typed], f"{policy.where}.files.{mode}"
            # The agent itself can make such a path vanish or a link, and must not be able to block deploys.
            if grants.covers("write", found["path"]) or (mode == "hide" and grants.covers(mode, found["path"])):
                continue
            fault = path_fault(found["path"]) or place_fault(typed, found, mode, facts, danger)
            if not fault and grants.covers("hide", found["path"]):
                grants.notices.append(f"{key}: {typed} has no effect, because files.hide covers it.")
            elif fault := fault or (
                hides_nothing(typed, policy, facts, SYSTEM_PATHS) if mode == "hide" else _host_fault(found, mode, group)
            ):
                problems.add_value(key, typed, fault)
            elif found["path"] not in grants.files[mode]:
                grants.files[mode].append(found["path"])
                if mode != "hide":
                    grants.links += [link for link in found["links"] if link not in grants.links]
                    grants.accesses += [
                        access for access in _accesses(found, mode, group) if access not in grants.accesses
                    ]
    return grants
