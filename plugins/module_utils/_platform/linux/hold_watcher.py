"""Has a checkout's held files put back as they change during a run. Runs as the person, on Linux."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import time
from collections.abc import Callable

from ..._git import files
from ..._git.checkout_session import CheckoutSession
from ..._git.holding.copies import is_deep
from ..._git.holding.search import is_newer
from ..._model.git import GitMount
from ..._model.linux.file_systems import IDMAPPED, SHARED_BY_FUSE
from ..._system import portable
from ..._system.linux import inotify
from ..._system.linux.mount_table import mount_around
from .deep_changes import DeepChanges

EVENTS = inotify.ATTRIB | inotify.MODIFY | inotify.MOVED_FROM | inotify.MOVED_TO | inotify.CREATE | inotify.DELETE
# A name is handled once it has been left alone for a moment, so that an editor or git can finish. The wait is bounded.
QUIET_SECONDS, LONGEST_WAIT_SECONDS = 0.05, 2.0
# The pause between looks at every name, which replace inotify once the person's quota is used up.
POLL_SECONDS = 0.5
# The same loop masks new matches of `files.hide`, which must not wait behind a clone's many held files.
TURN_SECONDS = 0.05


def can_mount_from(folder: str, root: str, has_fuse: bool) -> bool:
    """Return True if root can show the agent a copy from `folder`, as it can the checkout `root`."""
    if os.stat(folder).st_dev == os.stat(root).st_dev:
        return True
    file_system = mount_around(folder).file_system
    return file_system in IDMAPPED or (has_fuse and file_system in SHARED_BY_FUSE)


class HoldWatcher:
    def __init__(self, session: CheckoutSession) -> None:
        self._session, self._root, self._held = session, session.search.root, session.held
        # The name that each watched folder belongs to. It is empty for the root.
        self._names: dict[int, str] = {}
        # When each name at the top, and each deep file, was first and last seen to change.
        self._changed: dict[str, tuple[float, float]] = {}
        # When each changed file of a nested repository was first seen.
        self._in_repositories: dict[str, float] = {}
        self._next_poll: float | None = None
        self._deep = DeepChanges(session)
        self._inotify: int | None = None
        try:
            self._inotify = inotify.create()
            self._names[inotify.watch(self._inotify, self._root, EVENTS)] = ""
        except OSError:
            self._next_poll = time.monotonic()
        for name in self._held.copied:
            self._watch_beneath(name)
        # The agent may have started already.
        now = time.monotonic()
        for name in filter(self._held.is_guarded, {*self._held.copied, *os.listdir(self._root)}):
            if is_newer(os.path.join(self._root, name), session.started_at):
                self._changed[name] = now, now
        self._changed.update(dict.fromkeys(self._held.deep_files_to_show(), (now, now - QUIET_SECONDS)))

    @property
    def sources(self) -> list[int]:
        return self._deep.sources + ([] if self._inotify is None else [self._inotify])

    def _watch_beneath(self, name: str) -> None:
        if self._inotify is None or is_deep(name):
            return
        for folder in self._held.folders_to_watch(name):
            try:
                self._names[inotify.watch(self._inotify, folder, EVENTS)] = name
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                continue
            except OSError:
                self._next_poll = self._next_poll or time.monotonic()

    @property
    def timeout(self) -> float:
        if self._changed or self._in_repositories:
            return min(QUIET_SECONDS / 5, self._deep.timeout)
        return min(POLL_SECONDS, self._deep.timeout) if self._next_poll else self._deep.timeout

    def check(self, mount: Callable[[list[GitMount]], None]) -> None:
        now, names = time.monotonic(), set()
        looks_at_all = self._next_poll is not None and now >= self._next_poll
        for number, mask, name in inotify.read(self._inotify) if self._inotify is not None else ():
            looks_at_all |= bool(mask & inotify.Q_OVERFLOW)
            if number in self._names:
                names.add(self._names[number] or name)
        if looks_at_all:
            names.update(self._held.copied, os.listdir(self._root))
            self._next_poll = self._next_poll and now + POLL_SECONDS
        deep_files, repository_files = self._deep.take()
        self._check_repositories(repository_files, now)
        until = time.monotonic() + TURN_SECONDS
        for name in (*filter(self._held.is_guarded, names), *deep_files):
            self._changed[name] = self._changed.get(name, (now,))[0], now
        for name, (first, last) in list(self._changed.items()):
            if time.monotonic() > until:
                break
            if now - first > LONGEST_WAIT_SECONDS or (now - last > QUIET_SECONDS and not self._is_busy(name)):
                del self._changed[name]
                # What cannot be held now is held, or reported, at the end of the run.
                with contextlib.suppress(*files.ERRORS):
                    self._watch_beneath(name)
                    self._session.guard_held(name, mount)

    def _check_repositories(self, changed: set[str], now: float) -> None:
        """These files wait only for their writer, since an editor may run git at any moment."""
        self._in_repositories = {**dict.fromkeys(changed, now), **self._in_repositories}
        until = time.monotonic() + TURN_SECONDS
        for path, first in list(self._in_repositories.items()):
            if time.monotonic() > until:
                break
            if now - first > LONGEST_WAIT_SECONDS or not _is_open_for_writing(os.path.join(self._root, path)):
                del self._in_repositories[path]
                with contextlib.suppress(*files.ERRORS):
                    if self._deep.nested:
                        self._deep.nested.check(path)

    def _is_busy(self, name: str) -> bool:
        path = os.path.join(self._root, name)
        return self._session.is_git_writing(path) or _is_open_for_writing(path)


def _is_open_for_writing(path: str) -> bool:
    """The kernel refuses a read lease on a file that any process has open for writing."""
    try:
        with open(os.open(path, portable.READ_FLAGS), "rb") as file:
            # A writer who comes just now makes the kernel send a signal. SIGIO would kill us.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
