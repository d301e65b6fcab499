"""The record of what a service was last started with, or of why its start was refused."""

from __future__ import annotations

import os
import time
from typing import Any

from .._model.host import HOST
from .._model.plan import Plan
from .state_file import read_or_empty, read_record


def record_path(name: str) -> str:
    return f"{HOST.runtime}/admitted/{name}.json"


def admission_record(name: str) -> dict[str, Any]:
    return read_record(record_path(name))


def config_hash_of(plan: Plan) -> list[object]:
    """Return a value that changes with the plan, and with every file that the service reads only at its start."""
    paths = plan["service"]["depends_on"] if plan["service"] else []
    found = [os.stat(path) for path in paths if os.path.exists(path)]
    return [plan["generation"], *([entry.st_ino, entry.st_mtime_ns] for entry in found)]


def start_times(name: str) -> list[float]:
    """Return the `starts` for the record of a service that starts now: the previous start time, and this one."""
    return [*read_or_empty(record_path(name)).get("starts", [])[-1:], time.time()]


def service_refusal(name: str) -> str | None:
    return admission_record(name).get("refused")


def service_error(plan: Plan, state: str) -> str | None:
    record = admission_record(plan["name"])
    if "refused" in record:
        return f"it is refused at start: {record['refused']}"
    if record.get("stamp") != config_hash_of(plan) and state != "stopped":
        return "it was not started under the current policy"
    return None
