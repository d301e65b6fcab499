"""The stand-ins that a run relies on. Removing one takes every run's mount on it along, so the last run to end does that."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable

from .._system import portable
from . import files, protection
from .repository import Repository
from .run_record import Record


class Claim:
    def __init__(self, repository: Repository, agent: str, root: str) -> None:
        self._repository, self._agent, self._root = repository, agent, root
        self.paths: set[str] = set()
        # Where other runs learn of them. A repository that is not lent gets one only if there are any.
        self.record: Record | None = None

    def _listed_in(self, record: Record) -> set[str]:
        listed = record.facts.get("stand_ins")
        paths = (
            {os.path.normpath(os.path.join(self._repository.work_tree, str(name))) for name in listed}
            if isinstance(listed, list)
            else set()
        )
        return {path for path in paths if files.is_within(path, self._root) and "\0" not in path}

    def of_all_runs(self) -> set[str]:
        return {path for record in Record.all_of(self._repository) for path in self._listed_in(record)}

    def extend(self, make: Callable[[], list[str]]) -> None:
        """In one turn, so that a stand-in which `make` finds in place is on record, and stays."""
        with portable.lock_folder(self._repository.common):
            self.paths.update(self.of_all_runs(), make())
            if self.paths and os.access(self._repository.common, os.W_OK):
                self.record = self.record or Record.create(self._repository, self._agent)
                self.record.save(
                    stand_ins=sorted(os.path.relpath(path, self._repository.work_tree) for path in self.paths)
                )

    def clear_away(self) -> None:
        """With the turn held, once the record is gone."""
        protection.clear_away(self.paths - self.of_all_runs())

    def end(self) -> None:
        """For a repository that is not lent."""
        if self.paths:
            with contextlib.suppress(OSError), portable.lock_folder(self._repository.common):
                if self.record:
                    self.record.discard()
                self.clear_away()
