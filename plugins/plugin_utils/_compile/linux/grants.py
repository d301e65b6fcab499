"""Decides how a Linux host shows each path of files.read, files.write and files.hide."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from ....module_utils._model import layout
from ....module_utils._model.facts import LinuxFacts, PathFacts
from ....module_utils._model.forbidden import USER_STATE, danger
from ....module_utils._model.layout import SYSTEM_FOLDERS
from ....module_utils._model.linux.apparmor import hiding_rules
from ....module_utils._model.mounts import MountSpec, Owner
from ....module_utils._model.paths import inside_any, is_within
from ....module_utils._model.policy import FileRules
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..grant_errors import OVERRIDDEN, SKIPPED, content_error, hides_nothing, location_error

# Parts of these are visible without a grant. Whether a hidden path is among them is found out at launch.
PARTLY_VISIBLE = ("/etc", "/proc", "/sys", "/dev")


@dataclass
class Grants:
    agent_id: int
    # The host's mount points. A grant does not include those beneath it.
    host_mounts: list[str]
    files: FileRules = field(default_factory=lambda: {"read": [], "write": [], "hide": []})
    mounts: list[MountSpec] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def granted(self) -> list[str]:
        return self.files["read"] + self.files["write"]

    def hiding_rules(self) -> list[str]:
        masks = [entry for entry in self.mounts if entry["kind"] == "hide"]
        return [rule for mask in masks for rule in hiding_rules(mask["path"], mask["owned_by_agent"])]

    def add_grant(self, found: PathFacts, mode: Literal["read", "write"]) -> None:
        path = found["path"]
        for where, target in found["links"]:
            link: MountSpec = {"kind": "link", "path": where, "target": target}
            if link not in self.mounts:
                self.mounts.append(link)
        owner: Owner | None = None if found[mode] else {"uid": found["owner"]["uid"], "gid": found["owner"]["gid"]}
        if path not in self.files[mode] and not (mode == "read" and self._is_in_write_grant(path, owner)):
            self.files[mode].append(path)
            grant: MountSpec = {"kind": "grant", "path": path, "write": mode == "write", "owner": owner}
            self.mounts.append(grant)
            # The agent has the owner's rights in a mapped grant, so their folder's mode does not keep it out.
            if owner and (home := found["owner"]["home"]) and is_within(home, path):
                grant["state_folder"] = snapshots = f"{home.rstrip('/')}/{USER_STATE}"
                self.mounts.append({"kind": "hide", "path": snapshots, "optional": True, "owned_by_agent": False})

    def add_mask(self, found: PathFacts) -> str | None:
        """Hide the path if the agent could see it, or return why that is impossible."""
        path = found["path"]
        visible = inside_any(path, SYSTEM_FOLDERS) or any(self._shows(grant, path) for grant in self.granted)
        if inside_any(path, self.files["hide"]) or not (visible or inside_any(path, (*PARTLY_VISIBLE, *self.granted))):
            return None
        if visible and found["type"] == "missing":
            return (
                "does not exist on this host, and would be visible once it did. "
                "Create it first, even empty, or remove it from the policy"
            )
        self.files["hide"].append(path)
        # AppArmor can deny the real file and allow its mask only if the agent owns just one of the two.
        owns_mask = not self._appears_as_agents(found)
        self.mounts.append({"kind": "hide", "path": path, "optional": not visible, "owned_by_agent": owns_mask})
        return None

    def _grants_around(self, path: str) -> list[MountSpec]:
        return [entry for entry in self.mounts if entry["kind"] == "grant" and is_within(path, entry["path"])]

    def _shows(self, grant: str, path: str) -> bool:
        between = (mount != grant and is_within(mount, grant) and is_within(path, mount) for mount in self.host_mounts)
        return is_within(path, grant) and not any(between)

    def _appears_as_agents(self, found: PathFacts) -> bool:
        """Return True if the grant around a path maps that path's owner to the agent."""
        around = self._grants_around(found["path"])
        if not around or found["type"] == "missing":
            return False
        mapped = max(around, key=lambda entry: len(entry["path"]))["owner"]
        return found["owner"]["uid"] == (mapped["uid"] if mapped else self.agent_id)

    def _is_in_write_grant(self, path: str, owner: Owner | None) -> bool:
        """Return True if a write grant already lets the agent use the path."""
        if not (around := [entry for entry in self._grants_around(path) if entry["write"]]):
            return False
        nearest = around[-1]
        return path == nearest["path"] or (self._shows(nearest["path"], path) and owner in (None, nearest["owner"]))


def compile_grants(policy: Policy, facts: LinuxFacts, problems: Problems) -> Grants:
    described = facts["agents"][policy.name]["paths"]
    listed = {
        mode: sorted(paths, key=lambda path: described[path]["path"]) for mode, paths in policy.host_paths.items()
    }
    hidden = [described[written]["path"] for written in listed["hide"]]
    grants = Grants(facts["agents"][policy.name]["id"], facts["mounts"])
    for mode in ("write", "read"):
        for written in listed[mode]:
            found, key = described[written], f"{policy.where}.files.{mode}"
            error = location_error(written, found, mode, facts, danger)
            is_gone = found["type"] in ("missing", "refused")
            if not error and inside_any(found["path"], hidden):
                grants.notices.append(f"{key}: {written} {OVERRIDDEN}.")
            elif mode == "read" and is_gone and inside_any(found["path"], grants.files["write"]):
                # The agent itself can bring this about, and must not be able to block deploys.
                grants.notices.append(f"{key}: {written} {SKIPPED}.")
            elif error := error or content_error(found, mode) or _access_error(found, mode, policy.name, facts):
                problems.add_value(key, written, error)
            else:
                grants.add_grant(found, mode)

    for written in listed["hide"]:
        found = described[written]
        error = location_error(written, found, "hide", facts, danger)
        error = error or hides_nothing(written, policy, facts, (*SYSTEM_FOLDERS, *PARTLY_VISIBLE))
        if error := error or grants.add_mask(found):
            problems.add_value(f"{policy.where}.files.hide", written, error)

    for mount in facts["mounts"]:
        if inside_any(mount, grants.granted) and mount not in grants.granted and not inside_any(mount, hidden):
            notice = "is a mount of its own inside a grant. Grant it too, or the agent will not see it"
            grants.notices.append(f"{policy.where}.files: {mount} {notice}.")
    return grants


def _access_error(found: PathFacts, mode: Literal["read", "write"], agent: str, facts: LinuxFacts) -> str | None:
    # Without user namespaces nothing can be idmapped, and the host is refused for that.
    if found[mode] or found["idmap"] or "user" in facts["disabled_namespaces"]:
        return None
    account = layout.account_name(agent)
    acl = f"setfacl -R -m u:{account}:{'rwX' if mode == 'write' else 'rX'}"
    if found["owner"]["uid"] == 0:
        cause, fix = "belongs to root", "Give it to an owner other than root"
    else:
        cause = "lies on a file system that cannot be idmapped"
        key = "files.workspaces" if mode == "write" else "files.personal"
        fix = f"Move it to ext4, XFS or Btrfs, let people share it with {key}"
    return f"{cause}, and {account} may not {mode} it. {fix}, or deploy once without it and run {acl} on it"
