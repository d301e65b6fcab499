"""Finds what the patterns of `files.hide` match in a checkout, at a run's start and again while it lives."""

from __future__ import annotations

from collections.abc import Iterable

from ..._git import hiding
from ..._git.tracked import TrackedMatches


class Matches:
    """The helper is handed this by `_cli/windows.py`, and uses it only while it impersonates the person."""

    def __init__(self, root: str, patterns: list[str], tracked: Iterable[str], mounted: dict[str, str]) -> None:
        """`tracked` are the matches that git held at the start. `mounted` is as in TrackedMatches."""
        self._root, self._patterns = root, patterns
        self._tracked = TrackedMatches(root, editable=tracked)
        self._tracked.mounted = mounted
        self._deferred: set[str] = set()
        self.to_hide = self._search()

    def _search(self) -> set[str]:
        return set(hiding.matches(self._root, self._patterns)) - self._tracked.editable

    def refresh(self) -> None:
        found = self._search()
        new = found - self.to_hide
        # Git checks a file out before it lists it in the index, so such a file gets one more round.
        self._deferred = {path for path in new - self._deferred if self._tracked.is_being_checked_out(path)}
        self.to_hide = (found & self.to_hide).union(self._tracked.to_mask(sorted(new - self._deferred)))
