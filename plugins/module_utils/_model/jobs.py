"""Jobs, which are the runs that an agent's `schedule` starts. Times are seconds since 1970."""

from __future__ import annotations

import hashlib
import time
from typing import Literal, TypedDict

from . import layout
from .durations import duration_text
from .results import TIME_FORMAT

# "lost" means that nobody saw the job end, as in a power cut.
JobOutcome = Literal["succeeded", "failed", "timed-out", "killed", "refused", "lost"]


class JobResult(TypedDict):
    outcome: JobOutcome
    started: int
    ended: int | None
    status: int | None
    reason: str  # Why it was refused.


class JobStatus(TypedDict):
    last: JobResult | None
    running_since: int | None
    # None while a job runs or the agent is stopped, and if no time is left or the timer is off.
    next: int | None


def service_unit(agent: str) -> str:
    return f"{layout.UNIT_PREFIX}{agent}.job.service"


def timer_unit(agent: str, schedule: str) -> str:
    """Each schedule has a timer of its own. A changed timer would make up for times that were never scheduled."""
    return f"{layout.UNIT_PREFIX}{agent}.job-{hashlib.sha256(schedule.encode()).hexdigest()[:8]}.timer"


def record_file(agent: str) -> str:
    """This has `last`, a JobResult, `started`, which is null unless a later job has begun, and the writer's `pid`."""
    return f"{layout.agent_folder(agent)}/job.json"


def lost(started: int) -> JobResult:
    return JobResult(outcome="lost", started=started, ended=None, status=None, reason="")


def time_text(seconds: int) -> str:
    return time.strftime(TIME_FORMAT, time.gmtime(seconds))


def result_text(result: JobResult) -> str:
    outcome, started, ended = result["outcome"], result["started"], result["ended"]
    if outcome == "refused":
        return f"{time_text(started)} was refused: {result['reason']}"
    if ended is None:
        return f"{time_text(started)} was cut short, as by a power cut"
    words = {"failed": f"failed with status {result['status']}", "timed-out": "timed out", "killed": "was killed"}
    return f"{time_text(started)} {words.get(outcome, outcome)} after {duration_text(max(0, ended - started))}"


def next_text(job: JobStatus) -> str:
    if job["running_since"]:
        return f"after the one that has run since {time_text(job['running_since'])}"
    return time_text(job["next"]) if job["next"] else "none"
