"""Checks the control service.running: whether a service stays up, and if not, what it last logged."""

from __future__ import annotations

import time

from .._model.errors import SandboxError
from .._model.evidence import Evidence
from .._state.secrets import read_stored
from .._state.service_record import admission_record
from .inspector import Activity, Inspector
from .log_excerpt import excerpt

CONTROL = "service.running"
# A service that ran for this long before it failed is not in a loop.
STABLE_SECONDS = 600
# More lines are read than shown, since blank lines and the service manager's own are dropped.
LINES_READ = 60


def running_error(service: Activity, starts: list[float], now: float) -> str | None:
    """Return why the service does not count as running. `starts` are the times of its last two starts."""
    if service.state in ("stopped", "failed"):
        return f"the service is in the state {service.state}, and nothing starts it before the next deploy or boot"
    if service.state == "restarting" and (not starts or now - starts[-1] < STABLE_SECONDS):
        return "the service failed soon after its start, and waits to be started again"
    if service.state in ("running", "starting") and service.restarts >= 2 and len(starts) == 2:
        # A check can fall between two crashes. The loop is over once a start has clearly outlasted the one before.
        period = starts[1] - starts[0]
        if period < STABLE_SECONDS and 0 <= now - starts[1] < 1.5 * period:
            return f"the service keeps failing: it was restarted {service.restarts} times"
    return None


def is_failing(name: str, service: Activity) -> bool:
    return bool(running_error(service, admission_record(name).get("starts", []), time.time()))


def check_service(inspector: Inspector, evidence: Evidence, service: Activity, is_halted: bool) -> None:
    name = evidence.plan["name"]
    if is_halted:
        evidence.excuse(CONTROL, "an emergency stop is in force, so the service is not meant to run")
        return
    starts = admission_record(name).get("starts", [])
    error = running_error(service, starts, time.time())
    state = "has finished with status 0" if service.state == "finished" else f"is {service.state}"
    evidence.add(CONTROL, not error, "inspected", error or f"the service {state}, after {service.restarts} restarts")
    if error and starts:
        # Older lines may be from an earlier policy, whose secrets are no longer known and cannot be masked.
        for line in _last_lines(inspector, name, since=starts[0]):
            evidence.add(CONTROL, False, "inspected", line)


def _last_lines(inspector: Inspector, name: str, since: float) -> list[str]:
    try:
        secrets = [value for store in ("secrets", "keys") for value in read_stored(name, store).values()]
        return [f'its log says "{line}"' for line in excerpt(inspector.service_lines(name, since, LINES_READ), secrets)]
    except (SandboxError, OSError) as error:
        return [f"its log cannot be read: {error}"]
