"""The control service.running: whether a service stays up, and if not, what it last said."""

from __future__ import annotations

import time

from ..._model.errors import SandboxError
from ..._state.secrets import read_stored
from ..._state.service_record import admission_record
from ..platform import Activity, Platform
from .evidence import Evidence
from .log_excerpt import excerpt

CONTROL = "service.running"
# How long a deploy watches the services that it has started, and how often it looks.
SETTLE_SECONDS, POLL_SECONDS = 1.0, 0.25
# A service that uses more than this share of a core is still starting, and is watched for longer, up to the limit.
BUSY_SHARE, LONGEST_WATCH_SECONDS = 0.05, 10.0
# A service that ran for this long before it failed is not in a loop.
STABLE_SECONDS = 600
# More than are shown, since blank lines and the service manager's own are dropped.
LINES_READ = 60


def running_fault(service: Activity, starts: list[float], now: float) -> str | None:
    """Return why the service does not count as running. `starts` are the times of its last two starts."""
    if service.state in ("stopped", "failed"):
        return f"the service is in the state {service.state}, and nothing starts it before the next deploy or boot"
    if service.state == "restarting" and (not starts or now - starts[-1] < STABLE_SECONDS):
        return "the service failed soon after its start, and waits to be started again"
    if service.state in ("running", "starting") and service.restarts >= 2 and len(starts) == 2:
        # A look can fall between two crashes. The loop is over once a run has clearly outlasted the one before.
        period = starts[1] - starts[0]
        if period < STABLE_SECONDS and 0 <= now - starts[1] < 1.5 * period:
            return f"the service keeps failing: it was restarted {service.restarts} times"
    return None


def is_failing(name: str, service: Activity) -> bool:
    return bool(running_fault(service, admission_record(name).get("starts", []), time.time()))


def judge_service(platform: Platform, evidence: Evidence, service: Activity, is_halted: bool) -> None:
    name = evidence.plan["name"]
    if is_halted:
        evidence.excuse(CONTROL, "an emergency stop is in force, so the service is not meant to run")
        return
    starts = admission_record(name).get("starts", [])
    fault = running_fault(service, starts, time.time())
    state = "has finished with status 0" if service.state == "finished" else f"is {service.state}"
    evidence.add(CONTROL, not fault, "inspected", fault or f"the service {state}, after {service.restarts} restarts")
    if fault and starts:
        # Older lines may be from an earlier policy, whose secrets are no longer known and cannot be masked.
        for line in _last_lines(platform, name, since=starts[0]):
            evidence.add(CONTROL, False, "inspected", line)


def _last_lines(platform: Platform, name: str, since: float) -> list[str]:
    try:
        secrets = [value for store in ("secrets", "keys") for value in read_stored(name, store).values()]
        return [f"log: {line}" for line in excerpt(platform.service_lines(name, since, LINES_READ), secrets)]
    except (SandboxError, OSError) as error:
        return [f"its log cannot be read: {error}"]


def settle(platform: Platform, names: list[str], boot_seconds: float) -> dict[str, Activity]:
    """Watch services that were just started, all at once, until they are quiet. Return each that failed, as it was seen then."""
    failed: dict[str, Activity] = {}
    watched, booted = set(names), time.monotonic() + boot_seconds
    deadline = booted + SETTLE_SECONDS
    used = {name: platform.processor_seconds(name) for name in names}
    while watched and (time.monotonic() < deadline or watched & failed.keys()):
        time.sleep(POLL_SECONDS)
        process_snapshot = platform.process_snapshot(sorted(watched))
        for name in sorted(watched):
            service = process_snapshot.service(name)
            if service.state == "finished":
                failed.pop(name, None)
                watched.remove(name)
            elif name in failed:
                # On macOS and Windows, a finishing service looks failed for a moment, so this is the second look.
                watched.remove(name)
            elif is_failing(name, service):
                failed[name] = service
            else:
                used_before, used[name] = used[name], platform.processor_seconds(name)
                if used[name] - used_before > BUSY_SHARE * POLL_SECONDS:
                    deadline = min(max(deadline, time.monotonic() + SETTLE_SECONDS), booted + LONGEST_WATCH_SECONDS)
    return failed
