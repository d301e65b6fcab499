"""Decides whether people's runs need bindfs on a host, and refuses workspaces that cannot be shared at all."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from ....module_utils._model.facts import LinuxFacts
from ....module_utils._model.linux.file_systems import FUSE_DEVICE, SHARED_BY_FUSE
from ....module_utils._model.paths import is_within
from ....module_utils._model.plan import UserPolicy
from ....module_utils._model.resources import ResourceSpec
from ..._policy.load import Policy
from ..._policy.problems import Problems
from ..findings import Finding

# The first that can make a detached mount follow no links.
MIN_KERNEL = [5, 14]
ELSEWHERE = "have people work in a folder on ext4, XFS or Btrfs, and name that in files.workspaces"


def storage_findings(facts: LinuxFacts) -> Iterator[Finding]:
    """These only warn, since an agent's workspaces may lie elsewhere. compile_sharing() refuses those that do not."""
    homes = _home_mounts(facts)
    obstacles = list(filter(None, (_obstacle(mount, facts) for mount in homes)))
    yield from obstacles[:1]
    if len(obstacles) < len(homes) and not facts["storage"]["has_bindfs"]:
        cause = f"people's runs need bindfs, because {homes[0]} cannot be idmapped"
        yield Finding("bindfs-missing", cause, "A deploy for people installs it. On RHEL, enable EPEL first")
    for mount in [mount for mount in homes if mount in facts["storage"]["local_locks"]][:1]:
        cause = f"locks on {mount} do not reach the server, so a run would take one on another host for dead"
        remedy = "Mount it without nolock and local_lock, or use each checkout from one host only"
        yield Finding("locks-local", cause, remedy)


def compile_sharing(
    policy: Policy, people: UserPolicy | None, facts: LinuxFacts, problems: Problems
) -> list[ResourceSpec]:
    """Turn on sharing through FUSE in `people` where it is needed or installed, and return what that takes."""
    if not people:
        return []
    mounts = _home_mounts(facts)
    for workspace in people["workspaces"]:
        places = facts["storage"]["home_parents"] if workspace.startswith("~") else [workspace]
        around = [_mount_around(place, facts) for place in places]
        mounts += [mount for mount in around if mount in facts["storage"]["unmappable"]]
        # One person's unusual home does not keep the agent from everybody else.
        obstacles = [_obstacle(mount, facts) for mount in around]
        if all(obstacles) and (first := obstacles[0]):
            problems.add_value(f"{policy.where}.files.workspaces", workspace, f"cannot be shared: {first.text}")
    is_needed = any(not _obstacle(mount, facts) for mount in mounts)
    if not is_needed and (not facts["storage"]["has_bindfs"] or _why_no_fuse(facts)):
        return []
    people["fuse"] = True
    return [{"kind": "package", "program": "bindfs"}]


def _mount_around(path: str, facts: LinuxFacts) -> str:
    return max((mount for mount in facts["mounts"] if is_within(path, mount)), key=len, default="/")


def _home_mounts(facts: LinuxFacts) -> list[str]:
    """Return the mounts that hold all homes or one, and cannot be idmapped."""
    parents = facts["storage"]["home_parents"]
    around = {_mount_around(parent, facts) for parent in parents}
    return [mount for mount in facts["storage"]["unmappable"] if mount in around or posixpath.dirname(mount) in parents]


def _obstacle(mount: str, facts: LinuxFacts) -> Finding | None:
    """Return why no checkout on this mount can be shared, if that is so."""
    file_system = facts["storage"]["unmappable"].get(mount)
    cause = f"{mount} ({file_system}) cannot be idmapped"
    # What an automounter will mount is not known yet, and is most often NFS.
    if file_system not in (None, "autofs", *SHARED_BY_FUSE):
        cause += ", and hidden paths are not known to stay hidden on it"
        return Finding("homes-unshareable", cause, f"Use NFS instead, or {ELSEWHERE}")
    if file_system and (lack := _why_no_fuse(facts)):
        return Finding("fuse-missing", f"{cause}, and bindfs needs {lack}", f"Provide that, or {ELSEWHERE}")
    return None


def _why_no_fuse(facts: LinuxFacts) -> str | None:
    if facts["kernel"] < MIN_KERNEL:
        return "Linux 5.14 or later to be safe"
    return None if facts["storage"]["has_fuse"] else f"{FUSE_DEVICE}, from the kernel module fuse"
