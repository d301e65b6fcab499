"""Keeps a running sandbox's hidden and protected paths that way.

Linux drops a mount when somebody outside replaces or removes the file under it, as editors do when they save, and
reports that. It reports nothing when the file is renamed with its mount, or made anew, so each path is also polled.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import BinaryIO

from ...._model.errors import SandboxError
from ...._model.git import GitMount
from ...._model.mounts import MountSpec
from ...._model.paths import is_within
from ...._system.linux.mount_table import open_mount_table, read_mounts
from ...posix.privileged.person import Person
from .fuse_shares import FuseShares
from .mounting import OpenMounts
from .shared_mounts import masks_for_matches, mounts_for_copies

POLL_SECONDS = 0.1
# Each mount takes kernel memory, and an agent can make matches without end.
MOST_MOUNTS = 50_000


class MaskWatcher:
    """select() reports `tables` as exceptional when the sandbox's mounts change. It raises if a path stays exposed."""

    def __init__(
        self,
        pid: int,
        specs: list[MountSpec],
        agent: int,
        person: Person | None = None,
        patterns: Sequence[str] = (),
        fuse: FuseShares | None = None,
    ) -> None:
        """Make this before the command starts, since a quick command takes its folder in /proc with it."""
        self._pid, self._specs, self._agent_id = pid, specs, agent
        self._person, self._patterns, self._fuse = person, patterns, fuse
        # The person's worker reports matches of the patterns, also when they are replaced.
        hidden = [entry for entry in specs if entry["kind"] == "hide" and not entry.get("matched")]
        self.guarded = hidden + [entry for entry in specs if entry.get("pinned") and not entry["write"]]
        # Another run can rename the folders in the agent's home on which these lie, and they move with them.
        self._holders = [
            entry["path"]
            for entry in specs
            if entry["kind"] in ("lent", "grant") and not entry.get("pinned") and self._holds_guarded(entry)
        ]
        self._table = open_mount_table(pid)
        self._last_seen: list[tuple[int, ...] | None] = []
        self.check(mounts_changed=False)

    @property
    def tables(self) -> list[BinaryIO]:
        return [self._table, self._fuse.table] if self._fuse and self._fuse.table else [self._table]

    def close(self) -> None:
        self._table.close()

    @property
    def timeout(self) -> float | None:
        return POLL_SECONDS if self.guarded else None

    def check(self, mounts_changed: bool) -> None:
        # The paths are looked at before the table is read, so that a change in between shows at the next check.
        seen = [self._identity(path) for path in (*(entry["path"] for entry in self.guarded), *self._holders)]
        if seen != self._last_seen or (mounts_changed and seen):
            self._last_seen, mounted = seen, self._mounted()
            self._mount([entry for entry, exists in zip(self.guarded, seen) if exists and entry["path"] not in mounted])

    def add_matches(self, paths: list[str]) -> None:
        mounted = self._mounted()
        masks = [each for each in masks_for_matches(self._specs, paths, self._patterns) if each["path"] not in mounted]
        if len(mounted) + len(masks) > MOST_MOUNTS:
            remedy = "Hide the folders that hold them, or anchor the pattern with ./"
            raise SandboxError(f"files.hide matches too many paths. {remedy}")
        self._mount(masks)

    def add_copies(self, copies: list[GitMount], home: str) -> None:
        mounted = self._mounted()
        if len(mounted) + len(copies) > MOST_MOUNTS:
            raise SandboxError("files.hold matches too many paths.")
        self._mount([entry for entry in mounts_for_copies(copies, home) if entry["path"] not in mounted])

    def _holds_guarded(self, share: MountSpec) -> bool:
        is_checkout = share["kind"] == "lent" and share["write"]
        holds_listed = any(is_within(entry["path"], share["path"]) for entry in self.guarded)
        return holds_listed or (is_checkout and bool(self._patterns))

    def _mounted(self) -> set[str]:
        mounted = {mount.path for mount in read_mounts(self._table)}
        if (fuse := self._fuse) and fuse.table:
            fuse.paths &= mounted
            served = {mount.path for mount in read_mounts(fuse.table)}
            # A share is gone if the server has lost it, and what lies beneath it counts only there.
            lost = {path for path in mounted if fuse.is_beneath(path)} | (fuse.paths - served)
            mounted = (mounted - lost) | set(filter(fuse.is_beneath, served))
        if moved := [path for path in self._holders if path not in mounted]:
            raise SandboxError(f"{moved[0]} was moved or removed, so the paths in it can no longer be kept hidden.")
        return mounted

    def _identity(self, path: str) -> tuple[int, ...] | None:
        try:
            if self._fuse and (path in self._fuse.paths or self._fuse.is_beneath(path)):
                found = self._fuse.lstat(path)
            else:
                found = os.lstat(f"/proc/{self._pid}/root{path}")
        except OSError:
            return None
        return found.st_dev, found.st_ino, found.st_ctime_ns

    def _mount(self, entries: list[MountSpec]) -> None:
        if entries:
            optional: list[MountSpec] = [{**entry, "optional": True} for entry in entries]
            with OpenMounts(optional, self._agent_id, self._person, self._fuse) as mounts:
                mounts.attach_while_running(self._pid)
