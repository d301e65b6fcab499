"""The index on its way in, and what was staged on its way back."""

from __future__ import annotations

import contextlib
import os
import threading

from .._model.errors import SandboxError
from . import files, index, snapshot
from .git import lines
from .index import Entries
from .objects import scratch_git
from .repository import Repository, git_directories
from .run_record import Record
from .snapshot import Content

# After so many, history is searched for no more submodules.
MOST_REFUSED = 20


def plain_index(repository: Repository, record: Record) -> Content:
    """The person's index, neither split nor sparse."""
    data = snapshot.take(os.path.join(repository.own, "index"))
    shared = [name for name in files.names_in(repository.own) if name.startswith("sharedindex.")]
    if not data or not (shared or repository.config.is_on("index.sparse")):
        return data
    git = scratch_git(repository, record, {"core.splitIndex": "false"}, GIT_WORK_TREE=repository.work_tree)
    for name in ("index", *shared):
        files.write(record.path("scratch", name), files.read(os.path.join(repository.own, name)))
    snapshot.date(record.path("scratch", "index"), _written_at(repository))
    git("update-index", "--no-split-index", "--force-write-index")
    return files.read(record.path("scratch", "index"))


def _written_at(repository: Repository) -> int | None:
    with contextlib.suppress(FileNotFoundError):
        return os.lstat(os.path.join(repository.own, "index")).st_mtime_ns
    return None


def copy_in(repository: Repository, record: Record, hidden: list[str]) -> tuple[Content, threading.Thread | None]:
    """Returns the index as it was, and what may still be writing the copy. `hidden` is relative to the work tree."""
    written_at = _written_at(repository)
    data = plain_index(repository, record)
    if not data:
        return data, None
    copy = os.path.join(record.private, "index")
    writer = snapshot.copy(data, copy, written_at)
    if suspects := index.may_list(data, repository.algorithm, hidden):
        # Git must not look at a cover, which it would take for a change and fail to read.
        git = scratch_git(
            repository, record, GIT_WORK_TREE=repository.work_tree, GIT_INDEX_FILE=copy, GIT_LITERAL_PATHSPECS="1"
        )
        if tracked := git("ls-files", "-z", "--", *suspects):
            git("update-index", "--skip-worktree", "-z", "--stdin", feed=os.fsencode(tracked))
    return data, writer


class Staged:
    """What the agent changed in the index: paths, modes and contents. Times and flags, which can conceal a change, stay behind."""

    def __init__(
        self, repository: Repository, record: Record, before: bytes, hidden: list[str], tips: set[str]
    ) -> None:
        """`tips` are the person's commits."""
        self._repository, self._record = repository, record
        self._before, self._tips = before, tips
        after = files.read(os.path.join(record.private, "index"))
        # A copy that was finished after the start only seems touched.
        self._base, left = (
            dict(index.scan(data, repository.algorithm)) if after != before else {} for data in (before, after)
        )
        self._sparse = repository.config.is_on("core.sparsecheckout")
        self._hidden = hidden
        self.refused: list[str] = []
        self._removed = self._base.keys() - left.keys()
        self._changed: Entries = {}
        submodules = {key[0] for key, entry in self._base.items() if entry.mode == index.GITLINK}
        for key, entry in left.items():
            old = self._base.get(key)
            if (
                old
                and old.content == entry.content
                and not (self._sparse and (old.flags ^ entry.flags) & index.SKIP_WORKTREE)
            ):
                continue
            path = os.fsdecode(key[0])
            is_new_submodule = entry.mode == index.GITLINK and key[0] not in submodules
            if (
                entry.mode not in index.MODES
                or not index.is_safe_path(path)
                or (is_new_submodule and not self._is_persons_submodule(path))
            ):
                self.refused.append(path)
            else:
                self._changed[key] = entry._replace(stat=bytes(index.STAT_SIZE), flags=self._flags(path, entry, old))

    def _is_persons_submodule(self, path: str) -> bool:
        """The person's `git status` will enter it and obey its configuration, so that must not be the agent's."""
        folder = os.path.join(self._repository.work_tree, *path.split("/"))
        if len(self.refused) >= MOST_REFUSED or not files.is_direct(folder):
            return False
        modules = os.path.join(self._repository.own, "modules")
        if os.path.lexists(os.path.join(folder, ".git")) and not files.is_within(git_directories(folder)[0], modules):
            return False
        git = scratch_git(self._repository, self._record, GIT_LITERAL_PATHSPECS="1")
        try:
            last = git(
                "rev-list", "-1", "--ignore-missing", "--stdin", "--", path, feed=lines(self._tips), patience=10
            ).strip()
            return bool(last) and git("ls-tree", last, "--", path).startswith(f"{index.GITLINK:o} ")
        except SandboxError:
            return False

    def _flags(self, path: str, entry: index.Entry, old: index.Entry | None) -> int:
        flags = entry.flags & index.INTENT_TO_ADD | (old.flags & ~index.INTENT_TO_ADD if old else 0)
        if self._sparse and not any(f"{path}/".startswith(f"{each}/") for each in self._hidden):
            is_absent = not os.path.lexists(os.path.join(self._repository.work_tree, path))
            flags = flags & ~index.SKIP_WORKTREE | (entry.flags & index.SKIP_WORKTREE if is_absent else 0)
        return flags

    def __bool__(self) -> bool:
        return bool(self._changed or self._removed)

    def blobs(self) -> set[str]:
        return {entry.name.hex() for entry in self._changed.values() if entry.mode != index.GITLINK}

    def write(self, lock: str) -> None:
        """Over the index as it is now, so that what the person staged meanwhile in other files stays."""
        now = plain_index(self._repository, self._record)[:]
        entries = self._base if now == self._before else dict(index.scan(now, self._repository.algorithm))
        merged = {key: entry for key, entry in entries.items() if key not in self._removed}
        with open(lock, "wb") as file:
            file.write(index.render({**merged, **self._changed}, self._repository.algorithm))
        snapshot.date(lock, _written_at(self._repository))
