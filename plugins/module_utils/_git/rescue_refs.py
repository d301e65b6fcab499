"""Gives a name to every commit, the person's or the agent's, that a run would leave without one."""

from __future__ import annotations

import shlex
from collections.abc import Collection

from . import refs
from .git import Git, lines
from .ref_merge import REMOTES, Kept, RefMerge, is_local
from .refs import STASH, Refs

MOST_TOLD = 10


class RescueRefs:
    def __init__(self, label: str) -> None:
        self._namespace = f"refs/agent-sandbox/{label}"
        self.refs: Refs = {}
        self._told: dict[str, str] = {}

    def keep(self, suffix: str, value: str, story: str, command: str, ending: str = "") -> None:
        name = f"{self._namespace}/{suffix}"
        # The person will paste it into a shell.
        if not refs.is_fit(name) or name != shlex.quote(name):
            name = f"{self._namespace}/odd/{value[:12]}"
        self.refs[name] = value
        self._told[name] = f"{story}: git {command} {name}{ending}"

    def keep_apart(self, git: Git, kept: Kept, now: Refs, elsewhere: Collection[str] = ()) -> None:
        advice = _advice(git, kept, now, elsewhere)
        self.keep(
            kept.name.removeprefix("refs/"),
            kept.value,
            f"The agent's {_short(kept.name)} is kept apart, as {kept.why}",
            *advice,
        )

    def keep_replaced(self, git: Git, plan: RefMerge, now: Refs, head: str) -> set[str]:
        """What the person's refs lead to now, and would not after the plan. Returns what refs will lead to."""
        after = {
            name: value
            for name, value in {**now, **plan.updates, "HEAD": head}.items()
            if value and name != STASH and not is_local(name)
        }
        replaced = {
            name: now[name]
            for name in plan.updates
            if name in now and not is_local(name) and not name.startswith(REMOTES)
        }
        if not refs.branch_of(now["HEAD"]):
            replaced["HEAD"] = now["HEAD"]
        # The next fetch undoes a remote's branch that the agent moved.
        lasting = {
            name: value for name, value in after.items() if not (name.startswith(REMOTES) and name in plan.updates)
        }
        commits = {value for name, value in replaced.items() if not name.startswith("refs/tags/")}
        lost = tips(git, commits, refs.objects_of({**lasting, **self.refs}))
        for name, value in replaced.items():
            if value in lost or name.startswith("refs/tags/"):
                self.keep(
                    f"before/{name.removeprefix('refs/')}",
                    value,
                    f"The agent rewrote, deleted or left {_short(name)}. It was",
                    "log",
                )
        return refs.objects_of({**after, **self.refs})

    def told(self) -> list[str]:
        more = len(self._told) - MOST_TOLD
        return list(self._told.values())[:MOST_TOLD] + [f"{more} more are kept: git for-each-ref {self._namespace}"] * (
            more > 0
        )


def _advice(git: Git, kept: Kept, now: Refs, elsewhere: Collection[str]) -> tuple[str, str]:
    """What goes before and after the kept ref in a command that takes its commits, and drops none even if it is run much later."""
    branch, is_current = _short(kept.name), kept.name == refs.branch_of(now.get("HEAD"))
    if branch == kept.name or not refs.is_fit(kept.name) or branch != shlex.quote(branch) or kept.name in elsewhere:
        return "log", ""
    if tips(git, refs.objects_of({name: now[name] for name in now.keys() & {kept.name}}), {kept.value}):
        return "merge" if is_current else f"switch {branch} && git merge", ""
    # A fetch only goes forward. A merge would refuse, since the files are there already.
    return ("fetch -u .", f":{kept.name} && git reset") if is_current else ("fetch .", f":{kept.name}")


def _short(name: str) -> str:
    return name.removeprefix("refs/heads/")


def tips(git: Git, commits: set[str], anchors: set[str]) -> set[str]:
    """Those of `commits` that neither an anchor nor another of them leads to."""
    if not commits - anchors:
        return set()
    listed = git(
        "rev-list",
        "--parents",
        "--ignore-missing",
        "--stdin",
        feed=lines([*commits, *(f"^{name}" for name in anchors)]),
    )
    rows = [line.split() for line in listed.splitlines()]
    return {row[0] for row in rows} - {parent for row in rows for parent in row[1:]}
