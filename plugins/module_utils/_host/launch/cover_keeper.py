"""Keeps a running sandbox's hidden and protected paths that way.

Linux drops a mount when somebody outside replaces or removes the file under it, as editors do when they save.
"""

from __future__ import annotations

import os
import select

from ..._engine.errors import SandboxError
from ..._engine.mounts import parse_mounts
from ..people.loan import covers_for_matches
from ..people.person import Person
from .entries import Entry
from .view import View

# How often to look for a hidden path that does not exist at the moment.
POLL_SECONDS = 0.05
# Each mount takes kernel memory, and an agent can make matches without end.
MOST_MOUNTS = 50_000


class CoverKeeper:
    """select() reports this as exceptional when the sandbox's mounts change. Every method raises if a path stays open."""

    def __init__(self, pid: int, view: list[Entry], agent_id: int, person: Person | None = None) -> None:
        """Make this before the command starts: a quick one takes its folder in /proc with it."""
        self._pid, self._view, self._agent_id, self._person = pid, view, agent_id, person
        self.guarded = [entry for entry in view if entry["kind"] == "hide" or (entry.get("pinned") and not entry["write"])]
        self._table = os.open(f"/proc/{pid}/mountinfo", os.O_RDONLY)
        self._missing: list[Entry] = []
        if self.guarded:
            self.restore()

    def fileno(self) -> int:
        return self._table

    def close(self) -> None:
        os.close(self._table)

    @property
    def timeout(self) -> float | None:
        return POLL_SECONDS if self._missing else None

    def check(self, mounts_changed: bool) -> None:
        if mounts_changed or any(map(self._exists, self._missing)):
            self.restore()

    def restore(self) -> None:
        mounted = self._mounted()
        unmounted = [entry for entry in self.guarded if entry["path"] not in mounted]
        self._missing = [entry for entry in unmounted if not self._exists(entry)]
        missing_paths = {entry["path"] for entry in self._missing}
        self._mount([entry for entry in unmounted if entry["path"] not in missing_paths])

    def add_matches(self, paths: list[str]) -> None:
        """Cover new matches of the patterns. The person's worker reports them again if they are replaced."""
        mounted = self._mounted()
        covers = [entry for entry in covers_for_matches(self._view, paths) if entry["path"] not in mounted]
        if len(mounted) + len(covers) > MOST_MOUNTS:
            raise SandboxError("files.hide matches too many paths. Hide the folders that hold them, or anchor the pattern with ./")
        self._mount(covers)

    def keep_until(self, exit_handle: int) -> None:
        """Return when the process behind this pidfd has exited."""
        while True:
            has_exited, _writable, changed = select.select([exit_handle], [], [self], self.timeout)
            if has_exited:
                return
            self.check(bool(changed))

    def _mounted(self) -> set[str]:
        with open(self._table, "rb", closefd=False) as table:
            table.seek(0)
            return {mount.path for mount in parse_mounts(table.read().decode(errors="surrogateescape"))}

    def _exists(self, entry: Entry) -> bool:
        return os.path.lexists(f"/proc/{self._pid}/root{entry['path']}")

    def _mount(self, entries: list[Entry]) -> None:
        if entries:
            with View([{**entry, "optional": True} for entry in entries], self._agent_id, self._person) as view:
                view.mend(self._pid)
