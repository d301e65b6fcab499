"""Decides how a Linux host shows each path of files.read, files.write and files.hide."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ....module_utils._model import layout
from ....module_utils._model.forbidden import danger
from ....module_utils._model.linux.confinement import SYSTEM_FOLDERS
from ....module_utils._model.mounts import MountSpec
from ....module_utils._model.paths import inside_any, is_within
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..grant_errors import PASSED_OVER, content_fault, hides_nothing, place_fault

# Parts of these are visible without a grant. Whether a hidden path is among them is found out at launch.
PARTLY_VISIBLE = ("/etc", "/proc", "/sys", "/dev")


@dataclass
class Grants:
    agent_id: int
    # Real paths on the host, less what a stronger rule overrides.
    files: dict[str, list[str]] = field(default_factory=lambda: {"read": [], "write": [], "hide": []})
    view: list[MountSpec] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def _host_fault(found: dict[str, Any], mode: str, account: str) -> str | None:
    if fault := content_fault(found, mode):
        return fault
    owner = found["owner"]
    if found[mode] or found["idmap"]:
        return None
    acl = f"setfacl -R -m u:{account}:{'rwX' if mode == 'write' else 'rX'}"
    cause = "belongs to root" if owner["uid"] == 0 else "lies on a file system that cannot be idmapped"
    remedy = "Give it to an owner other than root" if owner["uid"] == 0 else "Move it to ext4, XFS or Btrfs"
    return f"{cause}, and {account} may not {mode} it. {remedy}, or deploy once without it and run {acl} on it"


def compile_grants(policy: Policy, facts: dict[str, Any], problems: Problems) -> Grants:
    described, mounts = facts["agents"][policy.name]["paths"], facts["mounts"]
    listed = {
        mode: sorted(paths, key=lambda typed: described[typed]["path"]) for mode, paths in policy.host_paths.items()
    }
    hidden = [described[typed]["path"] for typed in listed["hide"]]
    grants = Grants(facts["agents"][policy.name]["id"])
    for mode in ("write", "read"):
        for typed in listed[mode]:
            found, key = described[typed], f"{policy.where}.files.{mode}"
            fault = place_fault(typed, found, mode, facts, danger)
            if not fault and inside_any(found["path"], hidden):
                grants.notices.append(f"{key}: {typed} has no effect, because files.hide covers it.")
            elif (
                mode == "read"
                and found["type"] in ("missing", "refused")
                and inside_any(found["path"], grants.files["write"])
            ):
                # The agent itself can bring this about, and must not be able to block deploys.
                grants.notices.append(f"{key}: {typed} {PASSED_OVER}.")
            elif fault := fault or _host_fault(found, mode, layout.account_name(policy.name)):
                problems.add_value(key, typed, fault)
            else:
                _add_grant(grants, found, mode, mounts)

    shown = [*grants.files["read"], *grants.files["write"]]
    for typed in listed["hide"]:
        found = described[typed]
        fault = place_fault(typed, found, "hide", facts, danger) or hides_nothing(
            typed, policy, facts, (*SYSTEM_FOLDERS, *PARTLY_VISIBLE)
        )
        if fault := fault or _add_cover(grants, found, shown, mounts):
            problems.add_value(f"{policy.where}.files.hide", typed, fault)

    for mount in mounts:
        if inside_any(mount, shown) and mount not in shown and not inside_any(mount, hidden):
            grants.notices.append(
                f"{policy.where}.files: {mount} is a mount of its own inside a grant. Grant it too, or the agent will not see it."
            )
    return grants


def _shows(grant: str, path: str, mounts: list[str]) -> bool:
    return is_within(path, grant) and not any(
        is_within(path, mount) and is_within(mount, grant) and mount != grant for mount in mounts
    )


def _add_cover(grants: Grants, found: dict[str, Any], shown: list[str], mounts: list[str]) -> str | None:
    path = found["path"]
    visible = inside_any(path, SYSTEM_FOLDERS) or any(_shows(grant, path, mounts) for grant in shown)
    if inside_any(path, grants.files["hide"]) or not (visible or inside_any(path, (*PARTLY_VISIBLE, *shown))):
        return None
    if visible and found["type"] == "missing":
        return "does not exist on this host, and would be visible once it did. Create it first, even empty, or remove it from the policy"
    grants.files["hide"].append(path)
    # AppArmor can deny the real file and allow its cover only if the agent owns just one of the two.
    grants.view.append(
        {
            "kind": "hide",
            "path": path,
            "optional": not visible,
            "owned_by_agent": not _is_shown_as_agents(grants, found),
        }
    )
    return None


def _is_shown_as_agents(grants: Grants, found: dict[str, Any]) -> bool:
    """Return True if the grant around a path maps that path's owner to the agent."""
    around = [entry for entry in grants.view if entry["kind"] == "grant" and is_within(found["path"], entry["path"])]
    if not around or found["type"] == "missing":
        return False
    mapped = max(around, key=lambda entry: len(entry["path"]))["owner"]
    return bool(found["owner"]["uid"] == (mapped["uid"] if mapped else grants.agent_id))


def _add_grant(grants: Grants, found: dict[str, Any], mode: str, mounts: list[str]) -> None:
    path = found["path"]
    grants.view += [
        link
        for where, target in found["links"]
        if (link := {"kind": "link", "path": where, "target": target}) not in grants.view
    ]
    owner = None if found[mode] else {"uid": found["owner"]["uid"], "gid": found["owner"]["gid"]}
    if path in grants.files[mode] or (mode == "read" and _is_shown_writable(grants, path, owner, mounts)):
        return
    grants.files[mode].append(path)
    grants.view.append({"kind": "grant", "path": path, "write": mode == "write", "owner": owner})


def _is_shown_writable(grants: Grants, path: str, owner: dict[str, int] | None, mounts: list[str]) -> bool:
    """Whether a write grant already lets the agent use `path`."""
    around = [
        entry for entry in grants.view if entry["kind"] == "grant" and entry["write"] and is_within(path, entry["path"])
    ]
    if not around:
        return False
    nearest = around[-1]
    return path == nearest["path"] or (_shows(nearest["path"], path, mounts) and owner in (None, nearest["owner"]))
