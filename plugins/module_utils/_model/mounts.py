"""What a view is made of."""

from __future__ import annotations

from typing import Any, NamedTuple

# An entry has a `path` inside and a `kind`:
#   image      the root: an overlay of the folder `source`, or without one, what an engine has put there
#   system     the host's own, read-only, if it exists; a link stays a link; `path` is a pattern
#   own        `source`, one of our files or folders
#   grant      the host's own, idmapped from `owner` if that is set
#   lent       `source`, which a person lends for one run; a `pinned` one cannot be moved away
#   text       a read-only file with `content`
#   link       a link to `target`
#   temp       a folder for this launch alone, made under `source`
#   empty      an empty folder
#   terminals  pseudo-terminals apart from the host's
#   device     the host's, as a node of the agent's own, so that it needs none of the host's groups
#   hide       an empty, read-only cover, which is root's unless `owned_by_agent`; a `matched` path may be a link;
#              the folders above it are pinned, unless it is `movable`
Entry = dict[str, Any]

# At one depth, what comes later is mounted over what comes earlier.
KIND_ORDER = ("image", "empty", "temp", "terminals", "device", "system", "link", "grant", "own", "lent", "text")


def mount_order(entry: Entry) -> tuple[bool, int, int, str]:
    is_cover = entry["kind"] == "hide"
    return is_cover, entry["path"].count("/"), 0 if is_cover else KIND_ORDER.index(entry["kind"]), entry["path"]


def devices_in(view: list[Entry]) -> list[str]:
    return [entry["path"] for entry in view if entry["kind"] == "device"]


class Piece(NamedTuple):
    entry: Entry
    mount: int = -1
