"""Decides what becomes of each ref that the agent moved. It touches nothing."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from .refs import MARKERS, PER_WORK_TREE, STASH, SYMBOLIC, Refs, branch_of, is_fit, resolve

REMOTES = "refs/remotes/"
# Not refs/replace, which would change what the person's git shows of any commit.
ORDINARY = ("refs/heads/", "refs/tags/", "refs/notes/", REMOTES)
HEAD_MOVED = "you or another run moved HEAD meanwhile"


class Kept(NamedTuple):
    name: str
    value: str
    why: str


class RefMerge(NamedTuple):
    # None deletes.
    updates: dict[str, str | None]
    kept: list[Kept]
    # Why HEAD, the index and what is under way stay as the person has them. Empty if they follow the agent's.
    obstacle: str


def is_local(name: str) -> bool:
    return name in MARKERS or name.startswith(PER_WORK_TREE)


def has_head_moved(before: Refs, after: Refs) -> bool:
    return after.get("HEAD") != before.get("HEAD") or resolve(after, "HEAD") != resolve(before, "HEAD")


def changes(given: Refs, left: Refs) -> dict[str, str | None]:
    """Symbolic refs, HEAD among them, and the stash are settled apart."""
    differing = {name for name, _value in given.items() ^ left.items()} - {"HEAD", STASH}
    return {
        name: left.get(name)
        for name in sorted(differing)
        if not any(side.get(name, "").startswith(SYMBOLIC) for side in (given, left))
    }


def settle(given: Refs, left: Refs, now: Refs, elsewhere: Collection[str], halt: str) -> RefMerge:
    """`elsewhere` are branches of other work trees. `halt` is a reason to move nothing at all."""
    changed = {name: value for name, value in changes(given, left).items() if now.get(name) != value}

    def objection(name: str) -> str:
        if not (name in MARKERS or ((name in given or is_fit(name)) and name.startswith(ORDINARY + PER_WORK_TREE))):
            return "refs of that name are not taken"
        if now.get(name) != given.get(name):
            return "it moved during the run"
        return "another work tree has it checked out" if name in elsewhere else ""

    ours, theirs = branch_of(now.get("HEAD")), branch_of(left.get("HEAD"))
    obstacle = halt
    if not obstacle and has_head_moved(given, now):
        obstacle = HEAD_MOVED
    if not obstacle and theirs and (theirs != ours or theirs in changed) and objection(theirs):
        obstacle = f"the agent ended on {theirs.removeprefix('refs/heads/')}, and {objection(theirs)}"

    updates, kept = {}, []
    for name, value in changed.items():
        why = halt or (obstacle if name == ours or is_local(name) else "") or objection(name)
        if not why:
            updates[name] = value
        elif value and not is_local(name) and not name.startswith(REMOTES):
            kept.append(Kept(name, value, why))
    head = left.get("HEAD")
    if obstacle and head and not theirs and head != resolve(given, "HEAD") and head != given.get("HEAD"):
        kept.append(Kept("HEAD", head, obstacle))
    return RefMerge(updates, kept, obstacle)
