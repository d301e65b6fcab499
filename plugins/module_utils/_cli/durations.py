"""Reads a length of time, such as 2h, from the command line."""

from __future__ import annotations

from .._model.approvals import LONGEST_SECONDS
from .._model.durations import seconds_in
from .._model.errors import SandboxError


def parse_duration(option: str, text: str) -> int:
    if (seconds := seconds_in(text)) is None:
        raise SandboxError(f"{option}: {text[:60]!r} is not a length of time. Write it like 30m, 2h or 7d.", "usage")
    if not 1 <= seconds <= LONGEST_SECONDS:
        raise SandboxError(f"{option}: {text!r} is not between 1 second and {LONGEST_SECONDS // 86400} days.", "usage")
    return seconds
