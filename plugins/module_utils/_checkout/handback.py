"""Brings what the agent did in its private git directory into the real one.

The private directory is read as data. Git never runs with it as its own.
"""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Iterable

from .._engine.errors import SandboxError
from . import files, operations, refs, settlement, upstreams
from .git import lines
from .layout import Repository
from .objects import Import
from .private import Start
from .record import Record
from .refs import STASH, Move
from .staging import Staged
from .words import listing, printable

# Moves after which git itself keeps the old commit only in its log.
REWRITES = ("commit (amend)", "rebase", "pull --rebase")
MOST_TOLD, MOST_SALVAGED = 10, 20


class Handback:
    def __init__(self, repository: Repository, record: Record, start: Start, stamps: dict[str, tuple[int, ...]], halt: str) -> None:
        """`halt` says why nothing of the person's may move, if so."""
        self.told: list[str] = []
        self._repository, self._record, self._start, self._halt = repository, record, start, halt
        self._touched = {files.relative(path, record.private) for path, _stamp in stamps.items() ^ start.stamps.items()}
        self._left = refs.read_files(record.private, record.private)
        self._namespace = f"refs/agent-sandbox/{record.label}"
        self._keeps: dict[str, str] = {}
        self._keep_lines: list[str] = []
        self._log = self._new_moves("logs/HEAD")
        stashes = refs.parse_log(self._read(f"logs/{STASH}")) if STASH in self._left else []
        self._stashed = [move for move in stashes if move.new not in {old.new for old in start.stashes}]
        self._unstashed = {move.new for move in start.stashes} - {move.new for move in stashes}
        self._operation, self._steps_cut = operations.harmless(operations.read(record.private), start.operation)
        self._staged: Staged | None = None

    def _read(self, name: str) -> bytes:
        return files.read(os.path.join(self._record.private, name))

    def _new_moves(self, name: str) -> list[Move]:
        old = set(self._start.log)
        return [move for move in refs.parse_log(self._read(name)) if move not in old]

    def run(self) -> None:
        """Raises if anything of the agent's may be left in the private directory alone."""
        start = self._start
        if "index" in self._touched and not self._halt:
            try:
                self._staged = Staged(self._repository, self._record, start.index, start.hidden)
            except SandboxError:
                self._halt = "the agent's index cannot be read"
        if self._staged is not None and self._staged.refused:
            self.told.append(f"Left out of your index, as new submodules or unsafe paths: {listing(self._staged.refused)}.")
        has_moved = self._left != start.refs or self._stashed or self._unstashed or self._operation != start.operation
        if has_moved or self._staged or any(name.startswith(("logs/", "worktrees/", "lfs/objects/")) for name in self._touched):
            self._repository.check_before_writing()
            try:
                self._settle()
            finally:
                more = len(self._keep_lines) - MOST_TOLD
                self.told += self._keep_lines[:MOST_TOLD] + [f"{more} more: git for-each-ref {self._namespace}"] * (more > 0)
        if "config" in self._touched and not self._halt:
            self.told += upstreams.carry(self._repository, start.config, self._read("config"))

    def _settle(self) -> None:
        now = refs.read(self._repository)
        objects = Import(self._repository, self._record)
        trail = self._bring(objects, now)
        elsewhere = refs.heads_elsewhere(self._repository)
        plan = settlement.settle(self._start.refs, self._left, now, elsewhere, self._halt)
        if not self._halt:
            try:
                self._apply(objects, plan, now, trail)
                return
            except SandboxError as error:
                self._halt = str(error).rstrip(".")
            now = refs.read(self._repository)
            plan = settlement.settle(self._start.refs, self._left, now, elsewhere, self._halt)
        self._keep_all(objects, plan, now, trail)
        self._tell_of_obstacle(plan)

    def _bring(self, objects: Import, now: refs.Refs) -> dict[str, bool]:
        """Imports objects. Returns the commits that the agent visited, each with whether it was later rewritten."""
        moved = {name: value for name, value in settlement.changes(self._start.refs, self._left).items() if value}
        if (head := refs.resolve(self._left, "HEAD")) and head != refs.resolve(self._start.refs, "HEAD"):
            moved["HEAD"] = head
        needed = {value for name, value in moved.items() if name not in refs.MARKERS} | {move.new for move in self._stashed}
        blobs = self._staged.blobs() if self._staged else set()
        logs = [name for name in self._touched if name.startswith(("logs/refs/heads/", "worktrees/")) and "logs/" in name]
        moves = self._log + [move for name in sorted(logs) for move in self._new_moves(name)]
        rewritten = {move.old for move in moves if move.message.startswith(REWRITES)}
        visited = {move.new: move.new in rewritten for move in moves}
        optional = {*visited, *moved.values(), *operations.commits_in(self._operation)}
        known = refs.objects_of(now)
        types = objects.unchecked.types_of(needed | blobs | optional | known)
        known &= types.keys()
        if self._repository.is_partial:
            blobs &= types.keys()
        try:
            if any(types.get(name) != "blob" for name in blobs):
                raise SandboxError("The agent's index names files that git does not have.")
            objects.bring(needed | blobs | {name for name in optional if types.get(name) == "commit"}, known)
            objects.bring_large_files()
        except SandboxError:
            self._salvage(objects, moved, known)
            raise
        for name in refs.MARKERS:
            if name in moved and types.get(moved[name]) != "commit":
                del self._left[name]
        return {name: is_rewritten for name, is_rewritten in visited.items() if types.get(name) == "commit"}

    def _salvage(self, objects: Import, moved: dict[str, str], known: set[str]) -> None:
        """One bad object must not cost the branches that are sound."""
        for name in [name for name in moved if name.startswith("refs/heads/") or name == self._detached()][:MOST_SALVAGED]:
            with contextlib.suppress(SandboxError):
                objects.bring([moved[name]], known)
                self._keep_theirs(settlement.Kept(name, moved[name], "other work of the run failed git's checks"))
        self._write_keeps()

    def _detached(self) -> str | None:
        return None if refs.branch_of(self._left.get("HEAD")) else "HEAD"

    def _keep(self, suffix: str, value: str) -> str:
        name = f"{self._namespace}/{suffix}"
        if not refs.is_fit(name) or name != shlex.quote(name):
            name = f"{self._namespace}/odd/{value[:12]}"
        self._keeps[name] = value
        return name

    def _tell_kept(self, line: str) -> None:
        if line not in self._keep_lines:
            self._keep_lines.append(line)

    def _keep_theirs(self, kept: settlement.Kept) -> None:
        name = self._keep(kept.name.removeprefix("refs/"), kept.value)
        verb = "merge" if kept.name == "HEAD" or kept.name.startswith("refs/heads/") else "show"
        self._tell_kept(f"The agent's {kept.name.removeprefix('refs/heads/')} is kept apart, as {kept.why}: git {verb} {name}")

    def _write_keeps(self) -> None:
        self._update(f"update {name} {value}" for name, value in self._keeps.items())

    def _update(self, commands: Iterable[str]) -> None:
        if feed := lines(commands):
            self._repository.git("update-ref", "--no-deref", "-m", f"agent-sandbox: {self._record.label}", "--stdin", feed=feed)

    def _keep_all(self, objects: Import, plan: settlement.Settlement, now: refs.Refs, trail: dict[str, bool]) -> None:
        """Gives a name to every commit, the person's or the agent's, that the plan would leave without one."""
        for kept in plan.kept:
            self._keep_theirs(kept)
        stashed = [move.new for move in self._stashed]
        for value in stashed if self._halt else []:
            self._tell_kept(f"The agent's stash is kept apart, as {self._halt}: git stash apply {self._keep(f'stash/{value[:12]}', value)}")
        for value in [] if self._halt else sorted(self._unstashed):
            self._tell_kept(f"The agent popped or dropped a stash of yours: git stash apply {self._keep(f'before/stash/{value[:12]}', value)}")

        after = {name: value for name, value in {**now, **plan.updates}.items() if value and name != STASH and not settlement.is_local(name)}
        replaced = {name: now[name] for name in plan.updates if name in now and name.startswith(("refs/heads/", "refs/tags/", "refs/notes/"))}
        if not plan.obstacle:
            after["HEAD"] = self._left["HEAD"]
            replaced.update({} if refs.branch_of(now["HEAD"]) else {"HEAD": now["HEAD"]})
        anchors = {*self._keeps.values(), *stashed}
        # The next fetch undoes a remote's branch that the agent moved.
        lasting = refs.objects_of(
            {name: value for name, value in after.items() if not (name.startswith(settlement.REMOTES) and name in plan.updates)}
        )
        lost = _tips(objects, {value for name, value in replaced.items() if not name.startswith("refs/tags/")}, anchors | lasting)
        for name, value in replaced.items():
            if value in lost or name.startswith("refs/tags/"):
                before = self._keep(f"before/{name.removeprefix('refs/')}", value)
                self._tell_kept(f"The agent rewrote, deleted or left {name.removeprefix('refs/heads/')}. It was: git log {before}")
        anchors |= {*self._keeps.values(), *refs.objects_of(after), *(() if plan.obstacle else operations.commits_in(self._operation))}
        keeps_log = not plan.obstacle and not self._repository.has_reftable
        for value in sorted(_tips(objects, set(trail), anchors)):
            if not (keeps_log and trail[value]):
                self._tell_kept(f"The agent left commits on no branch: git log {self._keep(f'dropped/{value[:12]}', value)}")
        self._write_keeps()

    def _apply(self, objects: Import, plan: settlement.Settlement, now: refs.Refs, trail: dict[str, bool]) -> None:
        own = self._repository.own
        if not plan.obstacle and operations.read(own) != self._start.operation:
            raise SandboxError("you began or ended a merge or rebase meanwhile")
        with contextlib.ExitStack() as held:
            # While the index is locked, the person cannot commit.
            lock = None if plan.obstacle else held.enter_context(files.replacing(os.path.join(own, "index")))
            self._keep_all(objects, plan, now, trail)
            if lock and self._staged:
                self._staged.write(lock)
            # Git cannot delete `a` and create `a/b` at once.
            self._update(f"delete {name} {now[name]}" for name, value in plan.updates.items() if not value)
            if lock:
                self._append_log(trail)
            absent = "0" * 2 * (32 if self._repository.algorithm == "sha256" else 20)
            self._update(f"update {name} {value} {now.get(name, absent)}" for name, value in plan.updates.items() if value)
            if lock:
                self._follow_head(now)
        self._restash(now)
        self._tell_of_obstacle(plan)

    def _follow_head(self, now: refs.Refs) -> None:
        head, own = self._left["HEAD"], self._repository.own
        if head != now["HEAD"]:
            if branch := refs.branch_of(head):
                self._repository.git("symbolic-ref", "-m", f"agent-sandbox: {self._record.label}", "HEAD", branch)
            else:
                self._update([f"update HEAD {head}"])
        if self._operation != self._start.operation:
            operations.replace(own, self._operation)
        if self._steps_cut:
            self.told.append("The agent left a rebase under way. Its steps that run commands were taken out.")
        if "info/sparse-checkout" in self._touched and self._repository.config.is_on("core.sparsecheckout"):
            files.write(os.path.join(own, "info", "sparse-checkout"), self._read("info/sparse-checkout"))

    def _append_log(self, trail: dict[str, bool]) -> None:
        """So that `git reflog` and `git switch -` know where the agent has been."""
        if self._repository.has_reftable:
            return
        moves = [Move(move.old, move.new, printable(move.signature), printable(move.message)) for move in self._log if move.new in trail]
        os.makedirs(os.path.join(self._repository.own, "logs"), exist_ok=True)
        with open(os.path.join(self._repository.own, "logs", "HEAD"), "ab") as log:
            log.write(os.fsencode(refs.render_log(moves)))

    def _restash(self, now: refs.Refs) -> None:
        git = self._repository.git
        stashes = refs.read_stashes(self._repository, now) if self._unstashed else []
        dropped = [f"{STASH}@{{{len(stashes) - 1 - age}}}" for age, move in enumerate(stashes) if move.new in self._unstashed]
        if dropped and len(dropped) == len(stashes):
            git("update-ref", "-d", STASH, now[STASH])
        elif dropped:
            git("reflog", "delete", "--updateref", "--rewrite", *dropped)
        for move in self._stashed:
            git("update-ref", "--no-deref", "--create-reflog", "-m", printable(move.message)[:500] or "stash", STASH, move.new)

    def _tell_of_obstacle(self, plan: settlement.Settlement) -> None:
        has_switched = "HEAD" in self._start.refs and self._left.get("HEAD") != self._start.refs["HEAD"]
        if plan.obstacle and (has_switched or self._staged):
            self.told.append(f"Your HEAD and index are untouched, as {plan.obstacle}. The files are as the agent left them.")


def _tips(objects: Import, commits: set[str], anchors: set[str]) -> set[str]:
    """Those of `commits` that neither an anchor nor another of them leads to."""
    if not commits - anchors:
        return set()
    listed = objects.checked("rev-list", "--parents", "--ignore-missing", "--stdin", feed=lines([*commits, *(f"^{name}" for name in anchors)]))
    rows = [line.split() for line in listed.splitlines()]
    return {row[0] for row in rows} - {parent for row in rows for parent in row[1:]}
