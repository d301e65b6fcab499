"""Finds what the patterns of `files.hide` match in a checkout, at a run's start and again while it lives."""

from __future__ import annotations

from collections.abc import Iterable

from ..._git import hiding
from ..._git.tracked import AgentsIndexes


class Matches:
    """Use it with the person's rights."""

    def __init__(self, root: str, patterns: list[str], tracked: Iterable[str], mounted: dict[str, str]) -> None:
        """`tracked` are the matches that git held at the start. `mounted` is as in AgentsIndexes."""
        self._root, self._patterns = root, patterns
        self._indexes = AgentsIndexes(root)
        self._indexes.mounted = mounted
        # These stay open for the whole run, so that the agent can edit them.
        self._tracked = set(tracked)
        self._put_off: set[str] = set()
        self.to_hide = self._search()

    def _search(self) -> set[str]:
        return set(hiding.matches(self._root, self._patterns)) - self._tracked

    def refresh(self) -> None:
        found = self._search()
        new = found - self.to_hide
        # Git checks a file out before it lists it in the index, so such a file gets one more round.
        self._put_off = {path for path in new - self._put_off if self._indexes.is_being_written(path)}
        # The agent writes these indexes, so what they list is judged again in every round.
        unmodified = self._indexes.unmodified(sorted(new - self._put_off))
        self.to_hide = found.difference(unmodified, self._put_off)
