"""One line of JSON for each decision, with floods summed up."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from typing import NamedTuple

FORMAT_VERSION = 1
WINDOW_SECONDS, MOST_ALIKE, MOST_LINES = 10, 10, 200


class Event(NamedTuple):
    kind: str
    verdict: str
    host: str | None
    port: int | None
    reason: str


class DecisionLog:
    def __init__(self, agent: str, write: Callable[[str], object], clock: Callable[[], float] = time.monotonic) -> None:
        self._agent, self._write, self._clock = agent, write, clock
        self._window_end = 0.0
        self._written: dict[Event, int] = {}
        self._lines = 0
        self._held_back: dict[Event, int] = {}

    @property
    def is_holding_back(self) -> bool:
        return bool(self._held_back)

    def record(self, event: Event) -> None:
        self.tick()
        if self._lines < MOST_LINES and self._written.get(event, 0) < MOST_ALIKE:
            self._lines += 1
            self._written[event] = self._written.get(event, 0) + 1
            self._emit(event, 1)
            return
        if event not in self._held_back and len(self._held_back) >= MOST_LINES:
            event = Event(event.kind, event.verdict, None, None, "too many different hosts to list")
        self._held_back[event] = self._held_back.get(event, 0) + 1

    def tick(self) -> None:
        if self._clock() >= self._window_end:
            self.flush()

    def flush(self) -> None:
        for event, count in self._held_back.items():
            self._emit(event, count)
        self._held_back, self._written, self._lines = {}, {}, 0
        self._window_end = self._clock() + WINDOW_SECONDS

    def _emit(self, event: Event, count: int) -> None:
        self._write(
            json.dumps({"version": FORMAT_VERSION, "agent": self._agent, **event._asdict(), "count": count}) + "\n"
        )
