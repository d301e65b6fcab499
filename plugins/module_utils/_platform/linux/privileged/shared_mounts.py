"""Turns what a steward reports into a sandbox's view. The view opens each source again, with the person's rights."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from ...._broker.worker_messages import Opening
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.forbidden import danger
from ...._model.git import GitMount, render_config
from ...._model.mounts import MountSpec
from ...._model.paths import is_within
from ...posix.privileged.locations import Locations, normalized
from ...posix.privileged.person import Person


def lent_view(view: list[MountSpec], person: Person, places: Locations, opening: Opening) -> list[MountSpec]:
    """`view` with the person's checkout and personal paths."""
    lent = list(_checkout(places.root, opening.mounts)) if places.root else []
    for name, source in places.personal:
        lent += [_lent(source, f"{home}/{name}", False) for home in (places.home.rstrip("/"), layout.INSIDE_HOME)]
    covered = {entry["path"] for entry in view if entry["kind"] == "hide"}
    listed = set(_covers(lent, places.hidden))
    covers = [
        {"kind": "hide", "path": path, "optional": True, "matched": path not in listed}
        for path in _covers(lent, places.hidden + opening.hidden)
        if path not in covered
    ]
    aliases = {places.alias: places.directory, normalized(person.home): places.home}
    # A link at or above another entry's path would be in that entry's way.
    links = [
        {"kind": "link", "path": path, "target": real, "optional": True}
        for path, real in aliases.items()
        if path and path != real and not any(is_within(entry["path"], path) for entry in (*view, *lent))
    ]

    # The policy's own settings come last, and so win.
    own = [entry for entry in view if entry["kind"] == "text" and entry["path"] == layout.GIT_CONFIG]
    settings = render_config(opening.git_config) + "".join(entry["content"] for entry in own)
    return [
        *(entry for entry in view if entry not in own),
        {"kind": "text", "path": layout.GIT_CONFIG, "content": settings},
        *lent,
        *links,
        *covers,
    ]


def covers_for_matches(view: list[MountSpec], matches: list[str], patterns: Sequence[str]) -> list[MountSpec]:
    """Return the entries that hide matches which have appeared in a running sandbox with this view."""
    lent = [entry for entry in view if entry["kind"] == "lent"]
    # Package managers unpack into a folder and then rename it. That does no harm if names alone decide what is hidden.
    is_movable = not any("/" in pattern.rstrip("/") for pattern in patterns)
    return [{"kind": "hide", "path": path, "matched": True, "movable": is_movable} for path in _covers(lent, matches)]


def _lent(source: str, path: str, write: bool) -> MountSpec:
    if fault := danger(source, "write" if write else "read"):
        raise SandboxError(f"{source} {fault}.")
    return {"kind": "lent", "path": path, "source": source, "write": write}


def _checkout(root: str, mounts: list[GitMount]) -> Iterator[MountSpec]:
    yield _lent(root, root, True)
    for source, target, write in mounts:
        yield {**_lent(source, target, write), "pinned": True}


def _covers(lent: list[MountSpec], hidden: list[str]) -> list[str]:
    """Every place inside at which a hidden path would show."""
    places = {
        entry["path"] + path[len(entry["source"]) :]
        for entry in lent
        for path in hidden
        if is_within(path, entry["source"])
    }
    return sorted(path for path in places if not any(parent in places for parent in _parents(path)))


def _parents(path: str) -> Iterator[str]:
    while (path := os.path.dirname(path)) != "/":
        yield path
