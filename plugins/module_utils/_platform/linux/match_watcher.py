"""Notices the matches of `files.hide` that appear in a checkout during a run. Runs as the person, on Linux."""

from __future__ import annotations

import os
import select
import socket
import tempfile
import time
from collections.abc import Callable, Iterator

from ..._git.checkout_session import CheckoutSession
from ..._git.hiding import Search
from ..._model.git import GitMount
from ..._model.linux.file_systems import NETWORK
from ..._system.linux import inotify
from ..._system.linux.mount_table import mount_around
from .hold_watcher import HoldWatcher, can_mount_from

EVENTS = inotify.ATTRIB | inotify.CLOSE_WRITE | inotify.MOVED_TO | inotify.CREATE
# The pause between searches of the whole checkout, which replace inotify once the person's quota is used up.
SEARCH_SECONDS = 1.0
# inotify misses what other hosts change, so a checkout on NFS is searched too, for a tenth of the time at most.
REMOTE_PAUSE_FACTOR = 10
# How long a match may wait for git to finish the index that could list it, and how often that is checked.
GIT_SECONDS, GIT_POLL_SECONDS = 5.0, 0.01


def _is_remote(path: str) -> bool:
    return mount_around(path).file_system in NETWORK


class MatchWatcher:
    def __init__(self) -> None:
        self._inotify: int | None = None
        self._has_every_folder = True
        # A folder has several paths if a pattern reaches it through a link.
        self._folders: dict[int, set[str]] = {}

    can_mount_from = staticmethod(can_mount_from)

    @staticmethod
    def now(root: str) -> int:
        """Time stamps tell the agent's changes from the person's, and an NFS server sets them by its own clock."""
        if not _is_remote(root):
            return time.time_ns()
        with tempfile.NamedTemporaryFile(dir=root, prefix=".agent-sandbox-clock-", delete=False) as file:
            now = os.fstat(file.fileno()).st_ctime_ns
        os.unlink(file.name)
        return now

    def watch(self, folder: str) -> None:
        """Call this before listing the folder, so that no entry falls between the two."""
        if not self._has_every_folder:
            return
        try:
            if self._inotify is None:
                self._inotify = inotify.create()
            number = inotify.watch(self._inotify, folder, EVENTS)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return
        except OSError:
            self._has_every_folder = False
            return
        self._folders[number] = {folder, *filter(os.path.isdir, self._folders.get(number, ()))}

    def report_until_readable(
        self,
        channel: socket.socket,
        session: CheckoutSession,
        report: Callable[[list[str]], None],
        mount: Callable[[list[GitMount]], None],
    ) -> None:
        held = HoldWatcher(session) if session.has_copies else None
        deadlines: dict[str, float] = {}
        next_search = time.monotonic() + SEARCH_SECONDS
        is_remote = bool(session.search.patterns) and _is_remote(session.search.root)
        while True:
            if not self._has_every_folder and self._inotify is not None:
                # The person's other programs need the quota too.
                os.close(self._inotify)
                self._inotify = None
            must_search = is_remote or not self._has_every_folder
            idle_seconds = SEARCH_SECONDS if must_search else None
            sources = [channel.fileno()] if self._inotify is None else [channel.fileno(), self._inotify]
            timeouts = filter(None, (GIT_POLL_SECONDS if deadlines else idle_seconds, held.timeout if held else None))
            sources += held.sources if held else []
            if channel.fileno() in select.select(sources, [], [], min(timeouts, default=None))[0]:
                return
            appeared = list(self._appeared(session.search))
            began = time.monotonic()
            if is_search_due := must_search and began >= next_search:
                appeared.append(session.search.root)
            for path in dict.fromkeys(appeared):
                for match in session.search.at(path):
                    deadlines.setdefault(match, time.monotonic() + GIT_SECONDS)
            now = time.monotonic()
            if is_search_due:
                next_search = now + max(SEARCH_SECONDS, REMOTE_PAUSE_FACTOR * (now - began) if is_remote else 0)
            due = [path for path in deadlines if now > deadlines[path] or not session.is_being_checked_out(path)]
            for path in due:
                del deadlines[path]
            if to_hide := session.matches_to_mask(due):
                report(to_hide)
            if held:
                held.check(mount)

    def _appeared(self, search: Search) -> Iterator[str]:
        for number, mask, name in inotify.read(self._inotify) if self._inotify is not None else ():
            if mask & inotify.Q_OVERFLOW:
                yield search.root
            elif mask & inotify.IGNORED:
                self._folders.pop(number, None)
            elif name:
                paths = (os.path.join(folder, name) for folder in self._folders.get(number, ()))
                yield from (path for path in paths if not mask & inotify.ATTRIB or path in search.unsearched)
