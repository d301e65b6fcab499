"""Takes a snapshot: decides which files git can give back, and copies the others."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import time
from collections.abc import Collection

from .._git import hiding
from .._git.repository import Repository
from .._model.errors import SandboxError
from . import git_state, stat_index
from .history import History, by_work_tree, open_histories
from .scan import Scan
from .snapshot import REBUILDABLE, BlobHash, Entry, FolderRecord, RepositoryRecord, Snapshot, algorithm_of
from .store import PackWriter, Scope, Store, blocks
from .tree import Status, Tree, join, parents, split

# With more new files than this, it is quicker to ask the index about them than to read them.
MOST_FILES_READ = 1000
TOO_LARGE, OVER_LIMIT, DISK_FULL = "larger than undo.file_size", "beyond undo.size", "the disk is too full"


def latest_snapshot(store: Store, scope: Scope | None = None) -> Snapshot:
    """Return the newest intact snapshot that a new one with this scope can build on, or an empty one."""
    keys = ("limits", "patterns", "repositories", "committable", "private_git")
    for run in store.runs():
        if not scope or all(run["scope"][key] == scope[key] for key in keys):  # type: ignore[literal-required]
            if {f"{pack}.pack" for pack in run["packs"]} <= set(store.names()):
                with contextlib.suppress(SandboxError):
                    return Snapshot(store, run.get("after") or run["before"])
            break
    return Snapshot(store)


class Capture:
    """Call take() with the store locked. The snapshot is pruned unless a run's record then names its packs."""

    def __init__(
        self,
        root: str,
        scope: Scope,
        repositories: dict[str, Repository],
        previous: Snapshot,
        covered: Collection[str] = (),
    ) -> None:
        """`repositories` are the committable ones, by work tree. The `covered` folders never count as rebuildable."""
        self._covered = covered
        self._root, self._scope, self._previous = root, scope, previous
        self._histories = open_histories(root, scope["repositories"], repositories)
        self._omitted, self._unmasked = set(scope["omitted"]), set(scope["unmasked"])
        self._search = hiding.Search(root, scope["patterns"])
        self._snapshot = Snapshot(previous.store)
        self._snapshot.taken_at, self._snapshot.omitted = time.time_ns(), scope["omitted"]
        self._snapshot.stat_index = previous.stat_index
        # A run has two snapshots, and both must fit.
        self._limit = scope["limits"]["size"] // 2
        # Some file systems report no size at all.
        disk = shutil.disk_usage(previous.store.folder)
        self._free_space = disk.free // 2 if disk.total else self._limit
        self._staged_size = 0
        # What is not kept, with the reason. Rebuildable folders and hidden files are not listed.
        self.uncovered: dict[str, str] = {}

    def take(self, comparison: stat_index.Comparison | None = None, write_index: bool = False) -> Snapshot:
        """`comparison` is one that was started ahead of time. With `write_index`, spend time to save it later."""
        snapshot, previous = self._snapshot, self._previous
        if previous.stat_index and not (comparison and comparison.name == previous.stat_index):
            comparison = stat_index.Comparison(previous.store, self._root, previous.stat_index)
        with PackWriter(previous.store) as writer:
            for tree, history in self._histories.items():
                snapshot.repositories[tree] = self._record_repository(tree, history, writer)
            recommitted = self._recommitted()
            changed_since_index = comparison.changed_folders() if comparison and previous.stat_index else None
            if changed_since_index is None:
                snapshot.stat_index = ""
            stale = {folder for path in recommitted for folder in parents(path)}
            stale.update(split(path)[0] for path in self._omitted.symmetric_difference(previous.omitted))
            # If not everything fits, the smallest files of all folders are chosen anew.
            if not self._record_files(writer, recommitted, stale, changed_since_index):
                self._record_files(writer, recommitted, set(previous.folders), None)
            if not snapshot.stat_index:
                snapshot.folders = {path: record._replace(stamp="") for path, record in snapshot.folders.items()}
            if write_index and stat_index.is_worth_writing(snapshot):
                with contextlib.suppress(OSError):
                    stat_index.write(self._root, snapshot)
            if previous.location and snapshot.content() == previous.content():
                return previous
            snapshot.location = writer.dump({**snapshot.content(), "taken_at": snapshot.taken_at})
        return snapshot

    def _record_repository(self, tree: str, history: History, writer: PackWriter) -> RepositoryRecord:
        def may_copy(name: str, size: int) -> bool:
            fits = size <= self._scope["limits"]["file_size"] and self._staged_size + size <= self._limit // 2
            if fits and not self._is_hidden(join(tree, name)):
                self._staged_size += size
                return True
            return False

        try:
            return git_state.record_state(history, tree, self._previous, writer, may_copy)
        except SandboxError:
            self.uncovered[join(tree, ".git")] = "git cannot read it"
            return RepositoryRecord(history.head, None, ())

    def _recommitted(self) -> set[str]:
        """Return the paths at which HEAD has changed, so that git may have gained or lost their content."""
        paths: set[str] = set()
        for tree in self._previous.repositories.keys() | self._histories.keys():
            old, history = self._previous.repositories.get(tree), self._histories.get(tree)
            with contextlib.suppress(SandboxError):
                if old and history:
                    paths.update(join(tree, name) for name in history.differing(old.head, history.head))
                    continue
            paths.update(
                join(folder, name) for folder in self._previous.folders for name in self._previous.listing(folder)
            )
        return paths

    def _is_hidden(self, path: str) -> bool:
        if path in self._omitted or not self._omitted.isdisjoint(parents(path)):
            return True
        is_match = self._search.patterns and self._search.reason(os.path.join(self._root, *path.split("/")))
        return bool(is_match) and path not in self._unmasked

    def _record_files(
        self, writer: PackWriter, recommitted: set[str], stale: set[str], changed_since_index: set[str] | None
    ) -> bool:
        """Return False, having written nothing, if the files do not fit beside those of the reused folders."""
        with contextlib.closing(Tree(self._root)) as tree:
            scan = Scan(tree, self._previous, self._omitted, self._histories, stale, self._covered)
            scan.run(changed_since_index)
            entries, unknown = self._reuse_entries(tree, scan.changed, recommitted)
            self._find_in_git(tree, entries, unknown)
            for path in unknown:
                if not entries[path].in_git and self._is_hidden(path):
                    del entries[path]
            wanted = self._to_copy(entries)
            reused = sum(record.copied for record in scan.folders.values())
            if reused and reused + sum(entries[path].size for path in wanted) > self._limit:
                return False
            self._copy(tree, writer, entries, wanted, self._limit - reused)
        for path, statuses in scan.changed.items():
            scan.folders[path] = self._record_folder(writer, path, scan.folders[path].mode, statuses, entries)
        skipped = {path: record.skipped for path, record in scan.folders.items() if record.skipped}
        self.uncovered.update({f"{path}/": reason for path, reason in skipped.items() if reason != REBUILDABLE})
        self._snapshot.folders = scan.folders
        return True

    def _reuse_entries(
        self, tree: Tree, changed: dict[str, dict[str, Status]], recommitted: set[str]
    ) -> tuple[dict[str, Entry], list[str]]:
        """Return an entry for everything in the changed folders, and the files that git must be asked about."""
        entries, unknown = {}, []
        settled = self._previous.taken_at - stat_index.SETTLING_NS
        for folder, statuses in changed.items():
            listing, prefix = self._previous.listing(folder), join(folder, "")
            for name, status in statuses.items():
                path, old = prefix + name, listing.get(name)
                if old and old[:5] == status and old.ctime < settled and old.mtime < settled:
                    entries[path] = old
                    if path in recommitted and old.is_file:
                        unknown.append(path)
                elif stat.S_ISLNK(status[0]):
                    # Windows raises ValueError for a kind of link that it cannot read, such as one made in WSL.
                    with contextlib.suppress(OSError, ValueError):
                        opened = tree.folder(folder)
                        entries[path] = Entry(*status, digest=os.readlink(opened.at(name), dir_fd=opened.fd))
                elif not stat.S_ISREG(status[0]):
                    entries[path] = Entry(*status)
                elif old and self._has_content_of(old, tree, path, status):
                    # A file that was only touched, or was too new to be trusted, needs no second copy.
                    entries[path] = Entry(*status, *old[5:])
                    if path in recommitted:
                        unknown.append(path)
                else:
                    entries[path] = Entry(*status)
                    unknown.append(path)
        return entries, unknown

    def _has_content_of(self, old: Entry, tree: Tree, path: str, status: Status) -> bool:
        may_have = old.is_file and old.digest and old.size == status[1]
        return bool(may_have) and self._hash(tree, path, old.size, algorithm_of(old.digest)) == old.digest

    def _find_in_git(self, tree: Tree, entries: dict[str, Entry], unknown: list[str]) -> None:
        """Mark the files of which HEAD has the exact bytes. After a filter or a change of line ends, it has not."""
        for path in unknown:
            if entries[path].in_git:
                entries[path] = entries[path]._replace(in_git=False)
        for work_tree, paths in by_work_tree(unknown, self._histories).items():
            history = self._histories[work_tree]
            try:
                items = history.items(history.head, paths)
            except SandboxError:
                continue
            alike = {
                name: entries[path]
                for name, path in paths.items()
                if name in items and items[name].size == entries[path].size
            }
            vouched = history.vouched_for(alike) if len(alike) > MOST_FILES_READ else {}
            for name, entry in alike.items():
                digest = (
                    entry.digest or vouched.get(name) or self._hash(tree, paths[name], entry.size, history.algorithm)
                )
                if digest == items[name].name:
                    copy = () if self._scope["private_git"] else (entry.pack, entry.offset)
                    entries[paths[name]] = Entry(*entry[:5], digest, True, *copy)

    @staticmethod
    def _hash(tree: Tree, path: str, size: int, algorithm: str) -> str:
        folder, name = split(path)
        try:
            with tree.folder(folder).open(name) as file:
                return BlobHash(algorithm, size).digest(blocks(file, size))
        except (OSError, EOFError):
            return ""

    def _to_copy(self, entries: dict[str, Entry]) -> list[str]:
        """Return the files that need a copy, the most urgent first. With `git: shared`, the agent can empty git."""
        wanted, is_git_safe = [], self._scope["private_git"]
        for path, entry in entries.items():
            if (entry.in_git and is_git_safe) or not entry.is_file:
                continue
            if entry.size <= self._scope["limits"]["file_size"]:
                wanted.append(path)
            elif not entry.in_git:
                self.uncovered[path] = TOO_LARGE
        return sorted(wanted, key=lambda path: (entries[path].in_git, entries[path].size))

    def _copy(self, tree: Tree, writer: PackWriter, entries: dict[str, Entry], wanted: list[str], room: int) -> None:
        problems, chosen = {}, []
        for path in wanted:
            entry = entries[path]
            if entry.size > room:
                entries[path], problems[path] = entry._replace(pack="", offset=0), OVER_LIMIT
            elif not entry.pack and entry.size > self._free_space:
                problems[path] = DISK_FULL
            else:
                room -= entry.size
                if not entry.pack:
                    self._free_space -= entry.size
                    chosen.append(path)
        groups = by_work_tree(chosen, self._histories)
        algorithms = {
            path: self._histories[each].algorithm for each, paths in groups.items() for path in paths.values()
        }
        for path in sorted(chosen):
            (folder, name), entry = split(path), entries[path]
            try:
                file = tree.folder(folder).open(name)
            except OSError:
                problems[path] = "unreadable"
                continue
            blob = BlobHash(algorithms.get(path, "sha1"), entry.size)
            try:
                with file:
                    pack, offset, _size = writer.add(blob.passing(blocks(file, entry.size)), entry.size)
            except EOFError:
                problems[path] = "being written"
                continue
            digest = blob.digest()
            entries[path] = Entry(*entry[:5], digest, entry.in_git and digest == entry.digest, pack, offset)
        self.uncovered.update({path: problem for path, problem in problems.items() if not entries[path].in_git})

    def _record_folder(
        self, writer: PackWriter, path: str, mode: int, statuses: dict[str, Status], entries: dict[str, Entry]
    ) -> FolderRecord:
        prefix = join(path, "")
        listing = {name: entry for name in statuses if (entry := entries.get(prefix + name))}
        old = self._previous.folders.get(path)
        if old and listing == self._previous.listing(path):
            location = old.listing
        else:
            location = writer.dump(listing) if listing else None
        settled = self._snapshot.taken_at - stat_index.SETTLING_NS
        is_settled = len(listing) == len(statuses) and all(
            entry.ctime < settled and entry.mtime < settled and entry.is_kept for entry in listing.values()
        )
        copies = [entry for entry in listing.values() if entry.pack]
        packs = {entry.pack for entry in copies} | ({location.pack} if location else set())
        signature = stat_index.signature_of(statuses) if is_settled else ""
        size = sum(entry.size for entry in copies)
        return FolderRecord(mode, "", location, len(listing), size, tuple(sorted(packs)), signature)
