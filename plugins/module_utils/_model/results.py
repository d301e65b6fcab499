"""The results of checks and proofs, and the record of a stop."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypedDict

# The version of every stored record, plans included.
FORMAT_VERSION = 1
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"

Method = Literal["attempted", "inspected"]
Verdict = Literal["held", "broken", "waived", "untested"]


class CheckResult(NamedTuple):
    """One thing that was read back from the host.

    Both texts are whole clauses in plain words, with no capital, no full stop and no Python repr: "it has its own
    /dev" and "it shares the host's /dev". str() gives the one that applies.
    """

    control: str
    holds: bool
    claim: str
    # Leave it out only where `holds` is always True. A Windows helper of an earlier release sends none.
    problem: str = ""

    def __str__(self) -> str:
        if self.holds:
            return self.claim
        return self.problem or f"the host does not confirm that {self.claim}"


class ControlResult(TypedDict):
    id: str
    result: Verdict
    # False for a control that is waived, or that cannot be tested now. Only a required one can fail a proof.
    required: bool
    method: Method
    evidence: list[str]


class Report(TypedDict):
    """One agent's proof, as it is stored and as `verify --json` prints it."""

    version: int
    agent: str
    generation: str
    time: str
    passed: bool
    controls: list[ControlResult]


def record_text(record: Mapping[str, object]) -> str:
    return json.dumps({**record, "version": FORMAT_VERSION}, indent=1, sort_keys=True) + "\n"


class Halt(TypedDict):
    """The record of an emergency stop."""

    time: str
    by: str
    reason: str
    later_reason: str  # The reason of a second stop that came while this one was in force.
