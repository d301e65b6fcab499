"""Turns a record of the audit trail into an event of the Open Cybersecurity Schema Framework (OCSF)."""

from __future__ import annotations

import shlex
from typing import Any, NamedTuple

from .audit import Record

OCSF_VERSION = "1.3.0"
PRODUCT = {"name": "agent-sandbox", "vendor_name": "aiagent"}
LONGEST_COMMAND_LINE = 16 << 10

Event = dict[str, Any]


class EventClass(NamedTuple):
    uid: int
    name: str
    category: str
    activities: dict[str, int]


PROCESS = EventClass(1007, "Process Activity", "System Activity", {"Launch": 1, "Terminate": 2})
EVENT_LOG = EventClass(1008, "Event Log Activity", "System Activity", {"Archive": 4})
COMPLIANCE = EventClass(2003, "Compliance Finding", "Findings", {"Create": 1})
ENTITY = EventClass(3004, "Entity Management", "Identity & Access Management", {"Update": 3, "Delete": 4})
APPLICATION = EventClass(
    6002, "Application Lifecycle", "Application Activity", {"Install": 1, "Remove": 2, "Enable": 6, "Disable": 7}
)
LIFECYCLE_ACTIVITIES = {"deploy": "Install", "removal": "Remove", "stop": "Disable", "resume": "Enable"}
SEVERITIES = {"Informational": 1, "Low": 2, "Medium": 3, "High": 4}
STATUSES = {"Unknown": 0, "Success": 1, "Failure": 2}
# These have a place in every event. The record's other keys also go under `unmapped`, as they are.
IN_METADATA = ("version", "chain", "number", "hash", "time", "event")


def event_for(record: Record, host: str) -> Event:
    converters = {"run": _run, "approval": _grant, "key": _grant, "proof": _proof, "set-aside": _set_aside}
    event = converters.get(record["event"], _lifecycle)(record)
    actor: Event = {"user": {"name": record["person"] or record.get("by") or "root"}}
    if record["event"] == "run" and record["mode"] not in ("run", "exec"):
        # Nobody typed it: the host started it as a service or on a schedule.
        actor = {"app_name": PRODUCT["name"]}
    if record.get("reason"):
        event["status_detail"] = record["reason"]
    return {
        "time": _milliseconds(record.get("ended") or record["time"]),
        **event,
        "actor": actor,
        # Not `hostname`, for which OCSF refuses names with an underscore.
        "device": {"name": host, "type_id": 0},
        "metadata": {
            "version": OCSF_VERSION,
            "product": PRODUCT,
            "profiles": ["host"],
            "uid": record["hash"],
            "log_name": record["chain"],
            "sequence": record["number"],
            "logged_time": _milliseconds(record["time"]),
            "event_code": record["event"],
        },
        "unmapped": {key: value for key, value in record.items() if key not in IN_METADATA},
    }


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def _classified(kind: EventClass, activity: str, message: str, severity: str = "Informational") -> Event:
    return {
        "category_uid": kind.uid // 1000,
        "category_name": kind.category,
        "class_uid": kind.uid,
        "class_name": kind.name,
        "activity_id": kind.activities[activity],
        "activity_name": activity,
        "type_uid": kind.uid * 100 + kind.activities[activity],
        "severity_id": SEVERITIES[severity],
        "severity": severity,
        "message": message,
    }


def _status(name: str) -> Event:
    return {"status_id": STATUSES[name], "status": name}


def _run(run: Record) -> Event:
    """A run is recorded when it is over, so it is a process that has terminated, or a launch that failed."""
    outcome, started = run["outcome"], _milliseconds(run["started"])
    was_refused = outcome == "refused"
    message = f"A run of {run['agent']}: {outcome}"
    severity = "Low" if was_refused or run.get("refused") else "Informational"
    event = _classified(PROCESS, "Launch" if was_refused else "Terminate", message, severity)
    has_succeeded = outcome == "ended" and run.get("status") == 0
    event.update(_status("Unknown" if outcome == "lost" else "Success" if has_succeeded else "Failure"))
    command_line = shlex.join(run["command"])[:LONGEST_COMMAND_LINE]
    process = {"uid": run["hash"], "name": run["agent"], "cmd_line": command_line, "created_time": started}
    event.update(status_code=outcome, start_time=started, process=process)
    if run.get("ended"):
        ended = _milliseconds(run["ended"])
        event.update(end_time=ended, duration=max(0, ended - started))
    if run.get("status") is not None:
        event["exit_code"] = run["status"]
    return event


def _grant(record: Record) -> Event:
    kind, action = record["event"], record["action"]
    name = record["site"] if kind == "approval" else record["name"]
    activity = "Delete" if action in ("revoked", "removed") else "Update"
    event = _classified(ENTITY, activity, f"For {record['agent']}, {name} was {action}")
    return {**event, **_status("Success"), "entity": {"name": name, "type": kind, "type_id": 99}}


def _lifecycle(record: Record) -> Event:
    kind = record["event"]
    # The reason of a deploy is why it failed. That of a stop is the administrator's.
    has_failed = kind == "deploy" and bool(record["reason"])
    severity = "Medium" if has_failed or kind == "stop" else "Informational"
    event = _classified(APPLICATION, LIFECYCLE_ACTIVITIES[kind], f"A {kind} of {record['agent']}", severity)
    application = {"name": record["agent"], "vendor_name": "unknown"}
    return {**event, **_status("Failure" if has_failed else "Success"), "app": application}


def _proof(record: Record) -> Event:
    passed = record["passed"]
    title = f"The proof of {record['agent']} {'passed' if passed else 'failed'}"
    result = {"status_id": 1, "status": "Pass"} if passed else {"status_id": 3, "status": "Fail"}
    return {
        **_classified(COMPLIANCE, "Create", title, "Informational" if passed else "High"),
        "finding_info": {"uid": record["hash"], "title": title},
        "compliance": {"standards": ["aiagent.sandbox"], "requirements": record["failed"], **result},
    }


def _set_aside(record: Record) -> Event:
    event = _classified(EVENT_LOG, "Archive", "Damaged chains of the audit trail were set aside", "High")
    return {**event, **_status("Success"), "log_name": record["folder"], "log_provider": PRODUCT["name"]}
