"""Shows an instance's home at the path of the person's own, so that the paths which tools record hold outside too.

It stays at /sandbox/home as well. Policies and older homes name that path, and no checkout covers anything there.
"""

from __future__ import annotations

import os

from ...._model.forbidden import danger
from ...._model.layout import INSIDE_HOME
from ...._model.linux import apparmor
from ...._model.mounts import MountSpec
from ...._model.paths import folders_above, inside_any, is_within, overlaps
from ...posix.privileged.locations import Locations


def has_real_path(mounts: list[MountSpec], locations: Locations) -> bool:
    """Return False if the system or the policy has another use for the home's path, or /etc/passwd cannot hold it."""
    home = locations.home
    taken = [mount["path"] for mount in mounts if mount["kind"] not in ("image", "temp")]
    return not (danger(home, "write") or inside_any(home, taken + locations.hidden) or {":", "\n"} & set(home))


def home_variable(mounts: list[MountSpec], locations: Locations, named: str) -> str:
    """Return $HOME. `named` is the person's own, which is kept if the sandbox has room for a link there."""
    if not has_real_path(mounts, locations):
        return INSIDE_HOME
    is_taken = danger(named, "write") or any(overlaps(named, mount["path"]) for mount in mounts)
    return locations.home if is_taken else named


def home_mounts(mounts: list[MountSpec], shared: list[MountSpec], locations: Locations) -> list[MountSpec]:
    """Return the home and its files.config at the real path, and an empty folder over each workspace in it.

    That folder is read-only, so that no work is left beside a checkout, where the person would not find it.
    """
    if not has_real_path(mounts, locations):
        return []
    home = locations.home
    shown = [mount["path"] for mount in mounts + shared if mount["kind"] in ("grant", "lent")]
    added: list[MountSpec] = []
    for mount in mounts:
        path = home + mount["path"][len(INSIDE_HOME) :]
        if mount["path"] == INSIDE_HOME:
            added.append({**mount, "path": home, "is_home": True})
        elif mount["kind"] == "text" and is_within(mount["path"], INSIDE_HOME):
            # No mount point is made among the person's own files.
            added.append({**mount, "path": path, "optional": inside_any(path, shown)})
    folders = [folder for folder in locations.workspaces if folder.startswith(f"{home}/")]
    if not inside_any(locations.root, folders):
        folders.append(os.path.dirname(locations.root))
    for folder in folders:
        # The agent's tools need their own dot folders, even if the person works in theirs.
        if folder.startswith(f"{home}/") and not folder.startswith(f"{home}/.") and not inside_any(folder, shown):
            added.append({"kind": "empty", "path": folder})
    return added


def home_rules(mounts: list[MountSpec], locations: Locations) -> list[str]:
    """Return AppArmor's rules for the real path. `owner` keeps them from applying to the person's own home."""
    if not has_real_path(mounts, locations):
        return []
    home = locations.home
    rules = [f'"{apparmor.escape(folder)}/" r' for folder in folders_above([home])]
    rules.append(f"owner {apparmor.tree_rule(home, write=True)}")
    texts = [mount["path"] for mount in mounts if mount["kind"] == "text" and is_within(mount["path"], INSIDE_HOME)]
    rules += [f'"{apparmor.escape(home + path[len(INSIDE_HOME) :])}" r' for path in texts]
    writable = locations.workspaces + [mount["path"] for mount in mounts if mount.get("write")]
    for path in _lasting_paths(mounts, locations):
        if is_within(path, home) and not any(overlaps(path, folder) for folder in writable):
            rules.append(f'audit deny "{apparmor.escape(path)}{{,/,/**}}" wl')
    return rules


def is_agents_own(path: str, mounts: list[MountSpec], locations: Locations) -> bool:
    """Return True if no run shows the person's file at this path. Hiding their ~/.aws leaves the agent its own."""
    home, shown = locations.home, _lasting_paths(mounts, locations)
    # A dot folder is a checkout only under a workspace that is in one too.
    shown += [each for each in locations.workspaces if each.startswith(f"{home}/") or not path.startswith(f"{home}/.")]
    return is_within(path, home) and has_real_path(mounts, locations) and not any(overlaps(path, at) for at in shown)


def _lasting_paths(mounts: list[MountSpec], locations: Locations) -> list[str]:
    """Return the host's paths that each of this person's runs shows, whatever its checkout."""
    granted = [mount["path"] for mount in mounts if mount["kind"] == "grant"]
    return granted + [f"{locations.home}/{name}" for name, _source in locations.personal]
