"""Adds a person's checkout and personal paths to a mount plan. Each source is opened later, with their rights."""

from __future__ import annotations

from collections.abc import Sequence

from ...._broker.validation import normalized
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.forbidden import danger, is_private_copy
from ...._model.git import GitMount, render_config
from ...._model.messages import CheckoutReady
from ...._model.mounts import MountSpec
from ...._model.paths import folders_above, is_within, overlaps
from ...posix.privileged.locations import Locations
from ...posix.privileged.person import Person
from .home import has_real_path, home_mounts


def with_shared_mounts(
    mounts: list[MountSpec], person: Person, locations: Locations, ready: CheckoutReady
) -> list[MountSpec]:
    shared = [_shared(locations.root, locations.root, True)] if locations.root else []
    for source, target, write in ready.mounts:
        shared.append({**_shared(source, target, write, locations.home), "pinned": True, "is_copy": source != target})
    for name, source in locations.personal:
        for home in (locations.home.rstrip("/"), layout.INSIDE_HOME):
            shared.append(_shared(source, f"{home}/{name}", False))
    # Presets name these, so they give way to whatever else the policy puts there.
    taken = [mount["path"] for mount in mounts + shared if mount["kind"] in ("grant", "lent", "text")]
    home = locations.home if has_real_path(mounts, locations) else layout.INSIDE_HOME
    for name, source in ready.instructions:
        if not any(overlaps(f"{top}/{name}", path) for top in (home, layout.INSIDE_HOME) for path in taken):
            shared.append(_shared(source, f"{home}/{name}", write=False))

    masked = {mount["path"] for mount in mounts if mount["kind"] == "hide"}
    shown = shared + [mount for mount in mounts if mount["kind"] == "grant"]
    listed = set(_paths_inside(shown, locations.hidden))
    masks: list[MountSpec] = [
        {"kind": "hide", "path": path, "optional": True, "matched": path not in listed}
        for path in _paths_inside(shown, locations.hidden + ready.hidden)
        if path not in masked
    ]
    shared += home_mounts(mounts, shared, locations)
    aliases = {locations.alias: locations.directory, normalized(person.home): locations.home}
    # A link at or above another mount's path would be in that mount's way.
    links: list[MountSpec] = [
        {"kind": "link", "path": path, "target": real, "optional": True}
        for path, real in aliases.items()
        if path and path != real and not any(is_within(mount["path"], path) for mount in (*mounts, *shared))
    ]
    # The policy's own git settings come last, and so win.
    own = [mount for mount in mounts if mount["kind"] == "text" and mount["path"] == layout.GIT_CONFIG]
    settings = render_config(ready.git_config) + "".join(mount["content"] for mount in own)
    git_config: MountSpec = {"kind": "text", "path": layout.GIT_CONFIG, "content": settings}
    return [*(mount for mount in mounts if mount not in own), git_config, *shared, *links, *masks]


def masks_for_matches(mounts: list[MountSpec], matches: list[str], patterns: Sequence[str]) -> list[MountSpec]:
    """Return the masks for matches of `files.hide` that have appeared in a running sandbox with these mounts."""
    paths = _paths_inside([mount for mount in mounts if mount["kind"] == "lent"], matches)
    # Package managers unpack into a folder and then rename it. That does no harm if names alone decide what is hidden.
    is_movable = not any("/" in pattern.rstrip("/") for pattern in patterns)
    return [{"kind": "hide", "path": path, "matched": True, "movable": is_movable} for path in paths]


def mounts_for_copies(copies: list[GitMount], home: str) -> list[MountSpec]:
    return [{**_shared(source, target, write, home), "is_copy": source != target} for source, target, write in copies]


def _shared(source: str, path: str, write: bool, home: str = "") -> MountSpec:
    if not is_private_copy(source, home) and (problem := danger(source, "write" if write else "read")):
        raise SandboxError(f"{source} {problem}.")
    return {"kind": "lent", "path": path, "source": source, "write": write}


def _paths_inside(shared: list[MountSpec], hidden: list[str]) -> list[str]:
    """Return every place in the sandbox at which one of these host paths would show, less those beneath another."""
    sources = [(mount.get("source") or mount["path"], mount["path"]) for mount in shared]
    places = {target + path[len(source) :] for source, target in sources for path in hidden if is_within(path, source)}
    return sorted(path for path in places if places.isdisjoint(folders_above([path])))
