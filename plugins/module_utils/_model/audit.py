"""The records of the audit trail, which docs/audit.md describes. Times are seconds since 1970."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

# The trail has one chain for the host, one for each agent's service and root's runs, and one for each person.
HOST_CHAIN = "host"

EventName = Literal["run", "approval", "key", "deploy", "removal", "stop", "resume", "proof", "set-aside"]
# A service's launcher, a schedule, or else the command that the caller typed.
Mode = Literal["run", "exec", "service", "job"]

# How many names a gateway remembers of each kind. Refusals have their own room, so they cannot push the others out.
ACTIVITY_ROOM = {"reached": 200, "refused": 100, "keys": 100, "approvals": 100}
# A gateway stores the time of a name's use at most this often.
ACTIVITY_SECONDS = 0.02
# What the report counts for each day, agent and person. docs/audit.md says what they mean.
ACTIVITY_COUNTS = ("runs", "failed", "blocked", "refused", "approvals", "files", "seconds")


class MovedRef(TypedDict):
    repository: str  # Relative to the checkout.
    name: str
    # Commits, which are empty for a ref that was made or deleted.
    before: str
    after: str


class CheckoutChanges(TypedDict):
    """What a run changed in its checkout, by the snapshots for undo. The lists may have been cut."""

    file_count: int
    files: list[str]
    ref_count: int
    refs: list[MovedRef]


class RunDetails(TypedDict, total=False):
    """What only the platform knows about a run. It fills these in as it learns them."""

    directory: str
    # The command's exit status, or 128 and the number of the signal that killed it.
    status: int | None
    changes: CheckoutChanges | None
    # "lost" means that root's process died with the run, as in a power cut.
    outcome: Literal["running", "ended", "timed-out", "refused", "lost"]


class Run(RunDetails, total=False):
    mode: Mode
    # Hashes of the policy, whose text is in the record of its deploy, and of the launch spec, which covers the code.
    policy: str
    generation: str
    command: list[str]
    started: float
    ended: float | None
    reason: str
    # How often a failing service was started within this one record.
    starts: int
    reached: list[str]
    refused: list[str]
    keys: list[str]
    approvals: list[str]
    # The names of the lists above that lack entries.
    incomplete: list[str]


# A stored record has version, chain, number, previous, hash, time, event, agent and person, and its event's own keys.
Record = dict[str, Any]
