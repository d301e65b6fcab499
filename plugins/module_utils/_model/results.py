"""The results of checks and proofs."""

from __future__ import annotations

from typing import NamedTuple


class CheckResult(NamedTuple):
    """Something read back from the host."""

    control: str
    holds: bool
    claim: str

    def __str__(self) -> str:
        return self.claim if self.holds else f"not true: {self.claim}"


TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"

# Of every stored record, plans included.
FORMAT_VERSION = 1
