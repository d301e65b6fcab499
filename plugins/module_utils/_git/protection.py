"""Collects the paths of a checkout that are read-only for a run."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable

from .._system.checkouts import trace
from . import files
from .configured_paths import Named


class Protection:
    def __init__(self, root: str) -> None:
        self._root = root
        self._paths: set[str] = set()
        # Links in the top folder, with their targets. No mount can hold a link, and that folder must stay writable.
        self._loose_links: dict[str, str] = {}
        self.notes: list[str] = []

    def add(self, wanted: Iterable[Named], *, make: bool, covered: Iterable[str] = ()) -> list[str]:
        """With `make`, what is missing gets a stand-in to mount on. Returns those."""
        made, out_of_reach = [], list(covered)
        for named in wanted:
            path, links = trace(named.path)
            for exposed in (*links, path):
                if not files.is_within(exposed, self._root) or files.is_within(exposed, *out_of_reach):
                    continue
                target = os.path.dirname(exposed) if exposed in links else exposed
                if target == self._root:
                    self._leave_open(exposed)
                elif make or os.path.lexists(target):
                    target, new = _stand_in(target, named.is_file)
                    self._paths.add(target)
                    made += new
        return made

    def _leave_open(self, path: str) -> None:
        if path != self._root:
            self._loose_links[path] = os.readlink(path)
        note = f"Your git runs or obeys {path}, which cannot be made read-only. Have it name a real path beneath the checkout."
        self.notes += [note] * (note not in self.notes)

    def covers(self, path: str) -> bool:
        return files.is_within(path, *self._paths)

    def outermost(self) -> list[str]:
        return files.outermost(self._paths)

    def restore_links(self) -> tuple[list[str], list[str]]:
        """Returns what was set aside for them, and those that could not be put back."""
        aside, lost = [], []
        for path, target in self._loose_links.items():
            try:
                if not (os.path.islink(path) and os.readlink(path) == target):
                    files.make_writable(self._root)
                    aside += [files.set_aside(path)] if os.path.lexists(path) else []
                    os.symlink(target, path)
            except OSError:
                lost.append(path)
        return aside, lost


def _stand_in(wanted: str, is_file: bool) -> tuple[str, list[str]]:
    """Returns what to mount on, and all that was made for it."""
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


def clear_away(stand_ins: Iterable[str]) -> None:
    """Leaves those that somebody has filled."""
    for path in sorted(stand_ins, reverse=True):
        with contextlib.suppress(*files.FAULTS):
            if files.is_direct(path) and os.path.isdir(path):
                os.rmdir(path)
            elif files.is_direct(path) and not os.path.getsize(path):
                os.unlink(path)
