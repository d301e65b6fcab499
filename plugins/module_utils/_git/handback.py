"""Brings what the agent did in its private git directory into the real one.

The private directory is read as data. Git never runs with it as its own.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable

from .._model.errors import SandboxError
from .._model.printable import listing, printable
from . import files, operations, ref_merge, refs, upstreams
from .git import lines
from .index import HASH_SIZES
from .objects import Import
from .private_directory import Start
from .refs import STASH, Move
from .repository import Repository
from .rescue_refs import RescueRefs, tips
from .run_record import Record
from .staging import Staged

# Moves after which git itself keeps the old commit only in its log.
REWRITES = ("commit (amend)", "rebase", "pull --rebase")
MOST_SALVAGED = 20
DAMAGED = "the agent's HEAD is damaged"


class Handback:
    def __init__(
        self, repository: Repository, record: Record, start: Start, stamps: files.Stamps, halt: str, told: list[str]
    ) -> None:
        """`halt` says why nothing of the person's may move, if so. Lines for the person are added to `told`."""
        self._told = told
        self._repository, self._record, self._start, self._halt = repository, record, start, halt
        self._touched = {files.relative(path, record.private) for path, _stamp in stamps.items() ^ start.stamps.items()}
        self._left = refs.read_files(record.private, record.private)
        self._keeper = RescueRefs(record.label)
        self._are_keeps_written = False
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
        start, head = self._start, self._left.get("HEAD")
        if not head or (
            head != start.refs.get("HEAD") and not (refs.branch_of(head) or "refs/heads/").startswith("refs/heads/")
        ):
            self._halt = self._halt or DAMAGED
        if "index" in self._touched and not self._halt:
            try:
                self._staged = Staged(
                    self._repository, self._record, start.index[:], start.hidden, refs.objects_of(start.refs)
                )
            except SandboxError:
                self._halt = "the agent's index cannot be read"
                self._told.append(
                    "The agent's index is damaged, split or sparse, so your index and branches are untouched."
                )
        if self._staged is not None and self._staged.refused:
            self._told.append(
                f"Left out of your index, as new submodules or unsafe paths: {listing(self._staged.refused)}."
            )
            self._told.append(
                "If the agent committed one, your next commit deletes it again. To keep it, read it and `git add` it."
            )
        has_moved = self._left != start.refs or self._stashed or self._unstashed or self._operation != start.operation
        if (
            has_moved
            or self._staged
            or any(name.startswith(("logs/", "worktrees/", "lfs/objects/")) for name in self._touched)
        ):
            self._repository.check_before_writing()
            try:
                self._settle()
            finally:
                self._told += self._keeper.told() if self._are_keeps_written else []
        if "config" in self._touched and not self._halt:
            self._told += upstreams.carry(self._repository, start.config, self._read("config"))

    def _settle(self) -> None:
        now = refs.read(self._repository)
        if "HEAD" not in now:
            raise SandboxError("Your HEAD cannot be read.")
        objects = Import(self._repository, self._record)
        trail = self._bring(objects, now)
        elsewhere = refs.heads_elsewhere(self._repository)
        plan = ref_merge.settle(self._start.refs, self._left, now, elsewhere, self._halt)
        if not self._halt:
            try:
                self._apply(objects, plan, now, trail)
                return
            except SandboxError as error:
                self._halt = str(error).rstrip(".")
            now = refs.read(self._repository)
            plan = ref_merge.settle(self._start.refs, self._left, now, elsewhere, self._halt)
        self._keep_all(objects, plan, now, trail)
        self._tell_of_obstacle(plan)

    def _bring(self, objects: Import, now: refs.Refs) -> dict[str, bool]:
        """Imports objects. Returns the commits that the agent visited, each with whether it was later rewritten."""
        moved = {name: value for name, value in ref_merge.changes(self._start.refs, self._left).items() if value}
        if (head := refs.resolve(self._left, "HEAD")) and head != refs.resolve(self._start.refs, "HEAD"):
            moved["HEAD"] = head
        needed = {value for name, value in moved.items() if name not in refs.MARKERS} | {
            move.new for move in self._stashed
        }
        blobs = self._staged.blobs() if self._staged else set()
        logs = [
            name for name in self._touched if name.startswith(("logs/refs/heads/", "worktrees/")) and "logs/" in name
        ]
        moves = self._log + [move for name in sorted(logs) for move in self._new_moves(name)]
        rewritten = {move.old for move in moves if move.message.startswith(REWRITES)}
        visited = {move.new: move.new in rewritten for move in moves}
        optional = {*visited, *moved.values(), *operations.commits_in(self._operation)}
        known = refs.objects_of(now)
        types = objects.unchecked.types_of(needed | blobs | optional | known)
        known &= types.keys()
        if "HEAD" in moved and types.get(moved["HEAD"]) != "commit":
            self._halt = self._halt or DAMAGED
        if self._repository.is_partial:
            blobs &= types.keys()
        try:
            if any(types.get(name) != "blob" for name in blobs):
                raise SandboxError("The agent's index names files that git does not have.")
            objects.bring(needed | blobs | {name for name in optional if types.get(name) == "commit"}, known)
            objects.bring_large_files()
        except SandboxError:
            self._salvage(objects, moved, known, now)
            raise
        for name in refs.MARKERS:
            if name in moved and types.get(moved[name]) != "commit":
                del self._left[name]
        return {name: is_rewritten for name, is_rewritten in visited.items() if types.get(name) == "commit"}

    def _salvage(self, objects: Import, moved: dict[str, str], known: set[str], now: refs.Refs) -> None:
        """One bad object must not cost the branches that are sound."""
        is_detached = not refs.branch_of(self._left.get("HEAD"))
        for name in [name for name in moved if name.startswith("refs/heads/") or (name == "HEAD" and is_detached)][
            :MOST_SALVAGED
        ]:
            with contextlib.suppress(SandboxError):
                objects.bring([moved[name]], known)
                self._keeper.keep_apart(
                    objects.checked, ref_merge.Kept(name, moved[name], "other work of the run failed git's checks"), now
                )
        self._write_keeps()

    def _write_keeps(self) -> None:
        self._update(f"update {name} {value}" for name, value in self._keeper.refs.items())
        self._are_keeps_written = True

    def _update(self, commands: Iterable[str]) -> None:
        if feed := lines(commands):
            self._repository.git(
                "update-ref", "--no-deref", "-m", f"agent-sandbox: {self._record.label}", "--stdin", feed=feed
            )

    def _keep_all(self, objects: Import, plan: ref_merge.RefMerge, now: refs.Refs, trail: dict[str, bool]) -> None:
        keeper, stashed = self._keeper, [move.new for move in self._stashed]
        for kept in plan.kept:
            keeper.keep_apart(objects.checked, kept, now, refs.heads_elsewhere(self._repository))
        for value in stashed if self._halt else []:
            keeper.keep(
                f"stash/{value[:12]}", value, f"The agent's stash is kept apart, as {self._halt}", "stash apply"
            )
        for value in [] if self._halt else sorted(self._unstashed):
            keeper.keep(
                f"before/stash/{value[:12]}", value, "The agent popped or dropped a stash of yours", "stash apply"
            )
        anchors = keeper.keep_replaced(objects.checked, plan, now, (now if plan.obstacle else self._left)["HEAD"])
        anchors |= {*stashed, *(() if plan.obstacle else operations.commits_in(self._operation))}
        keeps_log = not plan.obstacle and not self._repository.has_reftable
        for value in sorted(tips(objects.checked, set(trail), anchors)):
            if not (keeps_log and trail[value]):
                keeper.keep(f"dropped/{value[:12]}", value, "The agent left commits on no branch", "log")
        self._write_keeps()

    def _apply(self, objects: Import, plan: ref_merge.RefMerge, now: refs.Refs, trail: dict[str, bool]) -> None:
        own = self._repository.own
        with contextlib.ExitStack() as held:
            # While the index is locked, the person cannot commit.
            lock = None if plan.obstacle else held.enter_context(files.replacing(os.path.join(own, "index")))
            if lock:
                self._require_unmoved(now)
            self._keep_all(objects, plan, now, trail)
            if lock and self._staged:
                self._staged.write(lock)
            # Git cannot delete `a` and create `a/b` at once.
            self._update(f"delete {name} {now[name]}" for name, value in plan.updates.items() if not value)
            if lock:
                self._append_log(trail)
            absent = "00" * HASH_SIZES[self._repository.algorithm]
            self._update(
                f"update {name} {value} {now.get(name, absent)}" for name, value in plan.updates.items() if value
            )
            if lock:
                self._follow_head(now)
        self._restash(now)
        self._tell_of_obstacle(plan)

    def _require_unmoved(self, now: refs.Refs) -> None:
        """`now` was read before the objects were brought, which can take long."""
        if ref_merge.has_head_moved(now, refs.read(self._repository)):
            raise SandboxError(ref_merge.HEAD_MOVED)
        if operations.read(self._repository.own) != self._start.operation:
            raise SandboxError("you began or ended a merge or rebase meanwhile")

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
            self._told.append("The agent left a rebase under way. Its steps that run commands were taken out.")
        if "info/sparse-checkout" in self._touched and self._repository.config.is_on("core.sparsecheckout"):
            files.write(os.path.join(own, "info", "sparse-checkout"), self._read("info/sparse-checkout"))

    def _append_log(self, trail: dict[str, bool]) -> None:
        """So that `git reflog` and `git switch -` know where the agent has been."""
        if self._repository.has_reftable:
            return
        moves = [
            Move(move.old, move.new, printable(move.signature), printable(move.message))
            for move in self._log
            if move.new in trail
        ]
        os.makedirs(os.path.join(self._repository.own, "logs"), exist_ok=True)
        with open(os.path.join(self._repository.own, "logs", "HEAD"), "ab") as log:
            log.write(os.fsencode(refs.render_log(moves)))

    def _restash(self, now: refs.Refs) -> None:
        git = self._repository.git
        stashes = refs.read_stashes(self._repository, now) if self._unstashed else []
        dropped = [
            f"{STASH}@{{{len(stashes) - 1 - age}}}" for age, move in enumerate(stashes) if move.new in self._unstashed
        ]
        if dropped and len(dropped) == len(stashes):
            git("update-ref", "-d", STASH, now[STASH])
        elif dropped:
            git("reflog", "delete", "--updateref", "--rewrite", *dropped)
        for move in self._stashed:
            git(
                "update-ref",
                "--no-deref",
                "--create-reflog",
                "-m",
                printable(move.message)[:500] or "stash",
                STASH,
                move.new,
            )

    def _tell_of_obstacle(self, plan: ref_merge.RefMerge) -> None:
        if plan.obstacle and (self._staged or self._left.get("HEAD") != self._start.refs.get("HEAD")):
            self._told.append(
                f"Your HEAD and index are untouched, as {plan.obstacle}. The files are as the agent left them."
            )
