"""Turns what one host returned into its record in the report.

A host is not trusted to be well-formed, or to judge itself.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from typing import Any, TypedDict

from ...module_utils._model import evidence, jobs
from ...module_utils._model.printable import halt_text, printable
from ...module_utils._model.usage import counts_from
from .play import Result

# The daily proof was missed twice.
STALE_SECONDS = 2 * 24 * 3600
CLOCK_SLACK_SECONDS = 3600
LONGEST_TEXT = 2000
# Every name, or every address, on any one port.
ANY_HOST = r"(\*|\[?[0:.]+/0\]?)(:\d+)?"
RESULTS = ("held", "broken", "waived", "untested")
UNREADABLE_VARIABLE = (
    "This variable of the policy cannot be read, so agents may be missing. The deploy playbook with --check says why."
)


class ControlRecord(TypedDict):
    id: str
    result: str
    required: bool
    method: str
    evidence: list[str]


class Denial(TypedDict):
    target: str
    port: int | None
    count: int
    reason: str


class ApprovalRecord(TypedDict):
    target: str
    port: int
    person: str | None  # None for the service and root's runs.
    count: int
    state: str


class UsedRecord(TypedDict):
    day: str
    person: str | None
    credential: str
    counts: dict[str, int]


class BudgetRecord(TypedDict):
    person: str | None
    credential: str
    shared: list[str]
    unit: str
    per: str
    limit: int
    used: int


class UsageRecord(TypedDict):
    used: list[UsedRecord]
    budgets: list[BudgetRecord]
    is_complete: bool


class JobRecord(TypedDict):
    schedule: str
    outcome: str | None  # That of the last job, if one has ended.
    last: str | None  # The same as a sentence, with its time.
    next: str | None
    running_since: str | None


class AgentRecord(TypedDict):
    name: str
    status: str
    state: str
    isolation: str
    message: str
    users: list[str]
    proved: str | None  # The time of its last proof.
    flags: dict[str, str]  # The keys of topics.FLAGS, each with its details.
    controls: list[ControlRecord]
    refused: list[Denial]
    approvals: list[ApprovalRecord]
    usage: UsageRecord
    job: JobRecord | None  # None without a schedule.


class HostRecord(TypedDict):
    name: str
    status: str
    platform: str
    message: str
    agents: list[AgentRecord]
    held: str | None  # The details of an emergency stop of the whole host.


@functools.lru_cache(maxsize=1 << 14)
def _shortened(value: str) -> str:
    return printable(value if len(value) <= LONGEST_TEXT else value[:LONGEST_TEXT] + "...")


def text(value: object) -> str:
    """Escape control characters, which XML cannot hold, and the invisible ones that reorder what a reader sees."""
    return _shortened(str(value))


def is_failure(control: ControlRecord) -> bool:
    return control["result"] == "broken" or (control["required"] and control["result"] != "held")


def has_failed_job(agent: AgentRecord) -> bool:
    return bool(agent["job"] and agent["job"]["outcome"] not in (None, "succeeded"))


def host_record(name: str, result: Result, now: float) -> HostRecord:
    expected, halt = result.get("expected"), result.get("host_halt")
    held = text(halt_text(dict(halt))) if isinstance(halt, Mapping) else None

    def record(status: str, agents: list[AgentRecord], platform: str = "", message: str = "") -> HostRecord:
        return HostRecord(
            name=text(name), status=status, platform=text(platform), message=text(message), agents=agents, held=held
        )

    unknown = [_bare_agent(agent, "unknown") for agent in expected or ()]
    if result.get("unreachable") or result.get("failed") or result.get("skipped"):
        message = " ".join(str(result.get("msg", "It was skipped.")).split())
        return record("unreachable" if result.get("unreachable") else "error", unknown, message=message)
    try:
        agents = [_agent(agent, entry, expected, now) for agent, entry in sorted(result["agents"].items())]
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        return record("error", unknown, message=f"Its answer cannot be read ({type(error).__name__}: {error}).")
    agents += [_bare_agent(agent, "missing") for agent in expected or () if agent not in result["agents"]]
    agents += [_bare_agent(variable, "error", UNREADABLE_VARIABLE) for variable in result.get("unreadable", ())]
    return record(_host_status(agents), agents, result.get("platform", ""))


def _host_status(agents: list[AgentRecord]) -> str:
    statuses = {agent["status"] for agent in agents}
    if not statuses:
        return "empty"
    if statuses == {"missing"}:
        return "undeployed"
    return "passed" if statuses == {"passed"} and not any(map(has_failed_job, agents)) else "failed"


def _bare_agent(name: str, status: str, message: str = "") -> AgentRecord:
    return {
        "name": text(name),
        "status": status,
        "state": "",
        "isolation": "",
        "message": text(message),
        "users": [],
        "proved": None,
        "flags": {},
        "controls": [],
        "refused": [],
        "approvals": [],
        "usage": {"used": [], "budgets": [], "is_complete": False},
        "job": None,
    }


def _agent(name: str, entry: Result, expected: list[str] | None, now: float) -> AgentRecord:
    if entry.get("error"):
        return _bare_agent(name, "error", entry["error"])
    proof: Any = entry.get("proof") or {}
    policy = entry.get("policy") or {}
    controls = [_control(control) for control in proof.get("controls", ())]
    age = entry.get("proof_age")
    if proof and age is None:
        age = evidence.age(proof, now)
    if entry.get("state") == "unproved" or entry.get("generation", "") is None or any(map(is_failure, controls)):
        status = "failed"
    else:
        # A proof that is dated in the future would otherwise count as fresh for as long as it lies ahead.
        is_fresh = -CLOCK_SLACK_SECONDS <= float(age or 0) <= STALE_SECONDS
        status = "passed" if is_fresh and any(control["result"] == "held" for control in controls) else "stale"
    flags = _flags(entry, policy, controls)
    if expected is not None and name not in expected:
        flags["unlisted"] = ""
    denials = [denial for denial in entry.get("denials", ()) if denial["host"] and denial["verdict"] == "refused"]
    return {
        **_bare_agent(name, status),
        "state": text(entry.get("state", "")),
        "isolation": text(policy.get("isolation", "")),
        "users": [text(user) for user in policy.get("users", ())],
        "proved": text(proof["time"]) if proof else None,
        "flags": {flag: text(detail) for flag, detail in flags.items()},
        "controls": controls,
        "refused": [_denial(denial) for denial in denials],
        "approvals": [_approval(approval) for approval in entry.get("approvals", ())],
        "usage": _usage(entry.get("usage")),
        "job": _job(entry["job"], policy) if entry.get("job") else None,
    }


def _job(job: Any, policy: Result) -> JobRecord:
    last = job["last"]
    try:
        return {
            "schedule": text(policy["schedule"]),
            "outcome": text(last["outcome"]) if last else None,
            "last": text(f"The job of {jobs.result_text(last)}".rstrip(". ") + ".") if last else None,
            "next": jobs.time_text(job["next"]) if job["next"] else None,
            "running_since": jobs.time_text(job["running_since"]) if job["running_since"] else None,
        }
    except OSError:
        raise ValueError("a job's time is out of range") from None


def _control(control: Result) -> ControlRecord:
    return {
        "id": text(control["id"]),
        "result": text(control["result"]) if control["result"] in RESULTS else "broken",
        "required": control["required"] is not False,
        "method": text(control["method"]),
        "evidence": [text(line) for line in control["evidence"]],
    }


def _denial(denial: Result) -> Denial:
    request = denial.get("request")
    asked = f"{request['method']} {request['path']}: " if request else ""
    return {
        "target": text(denial["host"]),
        "port": int(denial["port"] or 0) or None,
        "count": int(denial["count"]),
        "reason": text(asked) + text(denial["reason"]),
    }


def _approval(approval: Result) -> ApprovalRecord:
    return {
        "target": text(approval["host"]),
        "port": int(approval["port"]),
        "person": None if approval["person"] is None else text(approval["person"]),
        "count": max(1, int(approval["count"])),
        "state": text(approval["state"]),
    }


def _usage(usage: Result | None) -> UsageRecord:
    """A host that 0.2.0 set up has none."""
    if usage is None:
        return {"used": [], "budgets": [], "is_complete": False}
    used, budgets = list(map(_used, usage["used"])), list(map(_budget, usage["budgets"]))
    return {"used": used, "budgets": budgets, "is_complete": not usage["faults"]}


def _used(row: Result) -> UsedRecord:
    return {
        "day": text(row["day"]),
        "person": None if row["person"] is None else text(row["person"]),
        "credential": text(row["credential"]),
        "counts": counts_from(row).as_data(),
    }


def _budget(row: Result) -> BudgetRecord:
    return {
        "person": None if row["person"] is None else text(row["person"]),
        "credential": text(row["credential"]),
        "shared": [text(name) for name in row["shared"]],
        "unit": text(row["unit"]),
        "per": text(row["per"]),
        "limit": int(row["limit"]),
        "used": int(row["used"]),
    }


def _flags(entry: Result, policy: Result, controls: list[ControlRecord]) -> dict[str, str]:
    """Return what passes the proof and still deserves a look, each with its details."""
    network, flags = policy.get("network", {}), {}
    if halt := entry.get("halt"):
        flags["halted"] = f"It is stopped {halt_text(halt)}".rstrip(". ") + "."
    if entry.get("learning"):
        flags["learning"] = f"It learns until {network.get('learn_until')}."
    if wildcards := [rule for rule in network.get("allow", ()) if re.fullmatch(ANY_HOST, rule)]:
        flags["any_host"] = f"Its policy allows {' and '.join(wildcards)}."
    if policy.get("git") == "shared":
        flags["shared_git"] = ""
    if waived := [control for control in controls if control["result"] == "waived"]:
        flags["waiver"] = " ".join(f"{control['id']} is waived. {' '.join(control['evidence'])}" for control in waived)
    return flags
