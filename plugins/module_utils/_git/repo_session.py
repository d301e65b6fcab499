"""One repository, lent to one run: the checkout's own, a submodule or a work tree within it."""

from __future__ import annotations

import os
from collections.abc import Callable

from .._model.git import GitMount
from .._system import portable
from . import files, new_repositories, objects, private_directory
from .handback import Handback
from .placeholders import Claim
from .repository import Repository
from .run_record import Record
from .snapshot import Content


class RepoSession:
    def __init__(self, repository: Repository, agent: str, root: str, is_shareable: Callable[[str], bool]) -> None:
        self.repository, self._is_shareable = repository, is_shareable
        self.notes: list[str] = []
        self.mounts: list[GitMount] = []
        # When the runs began that this one had to rescue.
        self.cut_off: list[int] = []
        self._start: private_directory.Start | None = None
        self.claim = Claim(repository, agent, root)
        with portable.lock_folder(repository.common):
            # Before the rescue, which discards the records that list some.
            self.claim.paths = self.claim.of_all_runs()
            for other in Record.all_of(repository):
                if other.take():
                    self.cut_off += [since] if isinstance(since := other.facts.get("since"), int) else []
                    self.notes += self._close(other, None, "an earlier run was cut off")
            self.record = self.claim.record = Record.create(repository, agent)

    def _lenders(self) -> list[str]:
        sound = []
        for store in objects.lenders(self.repository):
            if not objects.shares_history(self.repository, self.record, store):
                self.notes.append(
                    f"{store} is not shown: the repository borrows from it, but has no commit from there."
                )
                continue
            sound.append(store)
            if not self._is_shareable(store):
                self.notes.append(
                    f"The repository borrows from {store}, outside the workspaces. Unless files.read lists that, run: git repack -a -d"
                )
        return sound

    def share(self, root: str) -> None:
        """The real git directory, live."""
        if not files.is_within(self.repository.common, root):
            self.mounts.append(GitMount(self.repository.common, self.repository.common, True))
        self.mounts += [GitMount(store, store, False) for store in self._lenders() if self._is_shareable(store)]

    def make_private(self, place: str, hidden: list[str], patterns: list[str], since: int) -> Content:
        """`place` is this loan's folder inside, or empty where nothing is mounted. Returns the index."""
        repository, record = self.repository, self.record

        def show(source: str, name: str, write: bool = False) -> str:
            self.mounts.append(GitMount(source, f"{place}/{name}" if place else source, write))
            return self.mounts[-1].target

        def show_store(store: str, name: str) -> str:
            target, alternates = show(store, name), os.path.join(store, "info", "alternates")
            # Git would follow it to paths that are not there, and complain at every command.
            if place and os.path.isfile(alternates) and files.is_direct(alternates):
                files.write(record.path("nothing"), b"")
                show(record.path("nothing"), f"{name}/info/alternates")
            return target

        stores = [show_store(repository.objects, "objects")]
        stores += [
            show_store(store, f"lender-{number}") if self._is_shareable(store) else store
            for number, store in enumerate(self._lenders())
        ]
        # git-lfs looks for its files beside the stores that git borrows from.
        if files.is_folder(large := os.path.join(repository.common, "lfs", "objects")):
            show(large, "lfs/objects")
        if repository.own == repository.dot_git:
            self.mounts.append(GitMount(record.private, repository.dot_git, True))
            seen_at = repository.dot_git if place else record.private
        else:
            seen_at = show(record.private, "git", write=True)
            files.write(record.path("pointer"), f"gitdir: {seen_at}\n")
            self.mounts.append(GitMount(record.path("pointer"), repository.dot_git, False))
        tree = repository.work_tree
        covered = [files.relative(path, tree) for path in hidden if path != tree and files.is_within(path, tree)]
        unseen = [
            files.relative(path, tree)
            for path in self.claim.paths
            if files.is_within(path, tree) and os.path.isfile(path)
        ]
        self._start = private_directory.make(repository, record, stores, covered, unseen, patterns)
        with portable.lock_folder(repository.common):
            record.save(since=since, seen_at=seen_at)
        return self._start.index

    def end(self, killed: bool) -> list[str]:
        if self._start and self._start.index_writer:
            self._start.index_writer.join()
        try:
            with portable.lock_folder(self.repository.common):
                told = self._close(self.record, self._start, "the run was killed" if killed else "")
                self.claim.clear_away()
        except OSError as error:
            self.record.release()
            return [f"The repository cannot be reached: {error}. The next run in it will rescue the agent's commits."]
        return told

    def _close(self, record: Record, start: private_directory.Start | None, halt: str) -> list[str]:
        told: list[str] = []
        try:
            stamps = files.scrub(record.private if start else record.folder)
            # Without `since` no agent has been here, unless a crash cost the record its content.
            was_used = files.is_folder(record.private) and (start or "since" in record.facts or not record.facts)
            if was_used and not (start and stamps == start.stamps):
                Handback(
                    self.repository, record, start or private_directory.Start.recall(record), stamps, halt, told
                ).run()
                new_repositories.adopt(self.repository, record, not halt, told)
            record.discard()
        except files.FAULTS as error:
            told.append(f"Not all of the agent's work in git could be taken. {error}")
            told.append(
                f"The agent's git directory is kept in {record.set_aside()}. Treat it as untrusted data, and delete it when you are done."
            )
        return told
