"""One repository, lent to one run: the checkout's own or a submodule."""

from __future__ import annotations

import os

from .._engine.errors import SandboxError
from . import files, private, protection, system
from .handback import Handback
from .layout import Repository
from .record import Record


class Loan:
    def __init__(self, repository: Repository, agent: str) -> None:
        self.repository = repository
        self.notes: list[str] = []
        # When the earliest run began that ended unseen.
        self.unseen_since: int | None = None
        self._start: private.Start | None = None
        self._stand_ins: set[str] = set()
        with system.turn_at(repository.common):
            for other in Record.all_of(repository):
                # Whichever run ends last clears them away. An earlier one would take the mounts of the others along.
                self._stand_ins |= self._stand_ins_of(other)
                if other.take():
                    self._rescue(other)
            self.record = Record.create(repository, agent)
            self.remember([])

    def _stand_ins_of(self, record: Record) -> set[str]:
        listed, work_tree = record.facts.get("stand_ins"), self.repository.work_tree
        paths = {os.path.normpath(os.path.join(work_tree, str(name))) for name in listed} if isinstance(listed, list) else set()
        return {path for path in paths if files.is_within(path, work_tree) and "\0" not in path}

    def remember(self, stand_ins: list[str]) -> None:
        self._stand_ins.update(stand_ins)
        work_tree = self.repository.work_tree
        self.record.save(work_tree=work_tree, stand_ins=sorted(os.path.relpath(path, work_tree) for path in self._stand_ins))

    @property
    def stand_ins(self) -> set[str]:
        return self._stand_ins

    def make_private(self, stores: list[str], hidden: list[str], since: int) -> bytes:
        """Returns the index."""
        tree = self.repository.work_tree
        covered = [files.relative(path, tree) for path in hidden if files.is_within(path, tree)]
        unseen = [files.relative(path, tree) for path in self._stand_ins if os.path.isfile(path)]
        self._start = private.make(self.repository, self.record, stores, covered, unseen)
        self.record.save(since=since, head=self._start.refs.get("HEAD"))
        return self._start.index

    def _rescue(self, record: Record) -> None:
        if isinstance(since := record.facts.get("since"), int):
            self.unseen_since = min(since, self.unseen_since or since)
        self.notes += self._close(record, None, "an earlier run was cut off")

    def end(self, killed: bool) -> list[str]:
        with system.turn_at(self.repository.common):
            told = self._close(self.record, self._start, "the run was killed" if killed else "")
            in_use = {path for other in Record.all_of(self.repository) for path in self._stand_ins_of(other)}
            protection.clear_away(self._stand_ins - in_use)
        return told

    def _close(self, record: Record, start: private.Start | None, halt: str) -> list[str]:
        handback = None
        try:
            stamps = files.scrub(record.private if start else record.folder)
            # Without `since` no agent has been here, unless a crash cost the record its content.
            was_used = files.is_folder(record.private) and (start or "since" in record.facts or not record.facts)
            if was_used and not (start and stamps == start.stamps):
                handback = Handback(self.repository, record, start or private.Start.recall(record), stamps, halt)
                handback.run()
            record.discard()
        except (SandboxError, OSError) as error:
            advice = f"The agent's git directory is kept in {record.set_aside()}. Look at it as untrusted data, then delete it."
            return [*(handback.told if handback else []), f"Not all of the agent's work in git could be taken. {error}", advice]
        return handback.told if handback else []
