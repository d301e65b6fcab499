"""Collects the paths of a checkout that are read-only during a run, and creates placeholders for missing ones."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable

from .._system import locks
from .._system.checkouts import trace
from . import files
from .configured_paths import ConfiguredPath
from .repository import Repository
from .run_record import Record


class ReadOnlyPaths:
    def __init__(self, root: str) -> None:
        self._root = root
        self._paths: set[str] = set()
        # Links directly in the root, with their targets. A link cannot be mounted on, and the root must stay writable.
        self._root_links: dict[str, str] = {}
        self.notes: list[str] = []

    def add(self, wanted: Iterable[ConfiguredPath], *, create: bool, covered: Iterable[str] = ()) -> list[str]:
        """Make paths read-only, except those in `covered`. With `create`, return new placeholders for missing ones."""
        made, skipped = [], list(covered)
        for named in wanted:
            path, links = trace(named.path)
            for exposed in (*links, path):
                if not files.is_within(exposed, self._root) or files.is_within(exposed, *skipped):
                    continue
                target = os.path.dirname(exposed) if exposed in links else exposed
                if target == self._root:
                    self._warn_writable(exposed)
                elif create or os.path.lexists(target):
                    target, new = _create_placeholder(target, named.is_file)
                    self._paths.add(target)
                    made += new
        return made

    def _warn_writable(self, path: str) -> None:
        if path != self._root:
            self._root_links[path] = os.readlink(path)
        note = (
            f"Your git runs or reads {path}, which cannot be made read-only. "
            "Point git's config at a real path inside the checkout instead."
        )
        if note not in self.notes:
            self.notes.append(note)

    def covers(self, path: str) -> bool:
        return files.is_within(path, *self._paths)

    def outermost(self) -> list[str]:
        return files.outermost(self._paths)

    def restore_links(self) -> tuple[list[str], list[str]]:
        """Put back the links that the agent replaced. Return the renamed replacements, and the links that failed."""
        renamed, failed = [], []
        for path, target in self._root_links.items():
            try:
                if not (os.path.islink(path) and os.readlink(path) == target):
                    files.make_writable(self._root)
                    if os.path.lexists(path):
                        renamed.append(files.quarantine(path))
                    os.symlink(target, path)
            except OSError:
                failed.append(path)
        return renamed, failed


def _create_placeholder(wanted: str, is_file: bool) -> tuple[str, list[str]]:
    """Create `wanted` if possible. Return the path to mount on, and every path that was created."""
    missing, path = [], wanted
    while not os.path.lexists(path):
        missing.append(path)
        path = os.path.dirname(path)
    if os.path.islink(path):
        return os.path.dirname(path), []
    if missing and not (os.path.isdir(path) and os.access(path, os.W_OK)):
        return path, []
    for each in reversed(missing):
        if each == wanted and is_file:
            files.write(each, b"")
        else:
            os.mkdir(each)
    return wanted, missing


class Placeholders:
    """The placeholders that a run needs in one repository.

    Deleting one also unmounts it in every other run's sandbox, so only the last run that uses it deletes it.
    """

    def __init__(self, repository: Repository, agent: str, root: str) -> None:
        self._repository, self._agent, self._root = repository, agent, root
        self.paths: set[str] = set()
        # Lists the paths for other runs. In a read-only repository, it is made only once there is a placeholder.
        self.record: Record | None = None

    def of_all_runs(self) -> set[str]:
        paths: set[str] = set()
        for record in Record.all_of(self._repository):
            if isinstance(names := record.fields.get("stand_ins"), list):
                paths.update(os.path.normpath(os.path.join(self._repository.work_tree, str(name))) for name in names)
        return {path for path in paths if files.is_within(path, self._root) and "\0" not in path}

    def protect(self, read_only: ReadOnlyPaths, wanted: Iterable[ConfiguredPath], covered: Iterable[str] = ()) -> None:
        """Add paths to `read_only`, and record their placeholders."""
        # Under one lock, so that another run cannot delete a placeholder between our finding and recording it.
        with locks.lock_folder(self._repository.common):
            self.paths.update(self.of_all_runs(), read_only.add(wanted, create=True, covered=covered))
            if self.paths and os.access(self._repository.common, os.W_OK):
                self.record = self.record or Record.create(self._repository, self._agent)
                names = sorted(os.path.relpath(path, self._repository.work_tree) for path in self.paths)
                self.record.save({"stand_ins": names})

    def delete_unused(self) -> None:
        """Delete those that are still empty. Call this with the repository locked, after discarding the record."""
        for path in sorted(self.paths - self.of_all_runs(), reverse=True):
            with contextlib.suppress(*files.ERRORS):
                if files.has_no_links(path) and os.path.isdir(path):
                    os.rmdir(path)
                elif files.has_no_links(path) and not os.path.getsize(path):
                    os.unlink(path)

    def end(self) -> None:
        """Clean up in a read-only repository. In a shared one, RepoSession does that."""
        if self.paths:
            with contextlib.suppress(OSError), locks.lock_folder(self._repository.common):
                if self.record:
                    self.record.discard()
                self.delete_unused()
