"""What `status`, `denials`, `why`, `stop` and `resume` report. These are the documented fields of their JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypedDict

from .jobs import JobStatus
from .policy import PolicySettings
from .results import Halt, Report

if TYPE_CHECKING:
    from .errors import ErrorCode


class StopOutcome(TypedDict):
    agent: str
    changed: bool
    halt: Halt | None
    error: str | None
    error_code: ErrorCode | None


class PersonStatus(TypedDict):
    person: str
    account: str | None
    uid: int | None
    runs: int
    directories: list[str]
    gateway: str
    home: str
    data: str
    untold: list[str]  # Notes from runs that ended after their terminal had closed.


ApprovalState = Literal["active", "expired", "revoked", "in policy", "not approvable"]


class ApprovalStatus(TypedDict, total=False):
    """An Approval of _model/approvals.py, and whether it counts."""

    person: str | None  # None for the service and root's runs.
    host: str
    port: int
    until: int | None
    count: int
    last: int
    state: ApprovalState  # The command adds this to root's answer.


class AgentStatus(TypedDict, total=False):
    """An agent whose records are damaged has only `agent`, `error` and `error_code`. Any other has all the rest."""

    agent: str
    error: str
    error_code: ErrorCode
    account: str | None
    uid: int | None
    state: str
    halt: Halt | None
    refused: str | None
    restarts: int
    runs: int
    job: JobStatus | None  # None without a schedule.
    gateway: str
    learning: bool
    certificates: dict[str, int]  # By opened host, the Unix time at which its certificate expires.
    generation: str | None
    policy: PolicySettings | None
    home: str
    data: str
    people: list[PersonStatus]
    approvals: list[ApprovalStatus]
    proof: Report | None
    proof_age: int | None


class DeniedRequest(TypedDict):
    method: str  # Several, with commas, if the request stands for more than one.
    path: str  # Without the query, and with * for what looks like a key.


class Denial(TypedDict, total=False):
    """Equal refusals, counted. One of a file has `path` and `access`, and one of a host has the keys before those."""

    count: int
    last: str
    host: str | None
    port: int | None
    kind: str
    verdict: str
    reason: str
    request: DeniedRequest  # Only for an HTTP request that the gateway read.
    approve: str  # The command that approves the host, if the caller can do that and has not yet.
    path: str
    access: str


class _Remedy(TypedDict, total=False):
    approve: str  # As in a Denial.


class Explanation(_Remedy):
    target: str
    allowed: bool
    access: str
    rule: str
