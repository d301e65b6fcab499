"""Reads the audit trail through the query `audit`, from a time or from where an earlier reader stopped."""

from __future__ import annotations

import hashlib
import heapq
import json
from collections.abc import Callable, Iterator
from typing import Any, TypedDict

from .._model.audit import Record

DAMAGED = (
    "Records that were changed are left out. An administrator can see where with verify, "
    "and go on with audit --set-aside."
)


class Position(TypedDict):
    """The last record that was read of a chain."""

    number: int
    hash: str


class TrailReader:
    def __init__(
        self, ask: Callable[[list[str]], dict[str, Any]], positions: dict[str, Position] | None = None
    ) -> None:
        """`positions` are by chain. Reading starts after them, and moves them on."""
        self._ask = ask
        self.positions = dict(positions or {})
        self.is_damaged = False
        # By chain, how many records expired before they were read.
        self.missed: dict[str, int] = {}
        contents = ask(["audit"])
        self.open_runs: list[Record] = contents["open"]
        self._segments: dict[str, dict[str, float]] = {}
        for chain, segment, changed_at in contents["segments"]:
            self._segments.setdefault(chain, {})[segment] = changed_at

    def records(self, since: float) -> Iterator[Record]:
        """Yield the oldest first. Each chain keeps its own order, even where the clock was set back."""
        for record in heapq.merge(*(self._unread(chain, since) for chain in self._segments), key=_time_of):
            self.positions[record["chain"]] = Position(number=record["number"], hash=record["hash"])
            if record["time"] >= since:
                yield record

    def _unread(self, chain: str, since: float) -> Iterator[Record]:
        segments = self._segments[chain]
        last = self._last_read(chain)
        for segment in _from_record(list(segments), last):
            # A file's time lags by a clock tick.
            if segments[segment] >= since - 1:
                yield from self._parse(chain, segment, after=last)

    def _last_read(self, chain: str) -> int:
        """Return the number of the position's record, or 0 if the chain does not have it."""
        if not (position := self.positions.get(chain)):
            return 0
        segments, number = list(self._segments[chain]), position["number"]
        if (first := _first_number(segments[0])) > number:
            if first > number + 1:
                self.missed[chain] = first - number - 1
            return 0
        # A chain that was set aside begins again at 1, so the number alone could be another record's.
        text = self._ask(["audit", chain, _from_record(segments, number)[0]])["text"]
        return number if f'{{"hash":"{position["hash"]}",' in text else 0

    def _parse(self, chain: str, segment: str, after: int) -> Iterator[Record]:
        for line in self._ask(["audit", chain, segment])["text"].split("\n")[:-1]:
            start, _comma, rest = line.partition(",")
            digest = hashlib.sha256(b"{" + rest.encode()).hexdigest()
            if start != f'{{"hash":"{digest}"':
                self.is_damaged = True
            elif (record := json.loads(line))["number"] > after:
                yield record


def _time_of(record: Record) -> float:
    return float(record["time"])


def _first_number(segment: str) -> int:
    digits = segment.partition(".")[0]
    return int(digits) if digits.isdecimal() else 0


def _from_record(segments: list[str], number: int) -> list[str]:
    """Return the segment that has this record, and the later ones."""
    earlier = sum(_first_number(segment) <= number for segment in segments)
    return segments[max(earlier - 1, 0) :]
