"""Watches the services that a deploy has just started, to see whether they stay up."""

from __future__ import annotations

import time

from .._status.inspector import Activity
from .._status.service_health import is_failing
from .platform import Platform

# How long a deploy watches the services that it has started, and how often it looks.
QUIET_SECONDS, POLL_SECONDS = 1.0, 0.25
# A service that uses more than this share of a core is still starting, and is watched for longer, up to the limit.
BUSY_SHARE, LONGEST_WATCH_SECONDS = 0.05, 10.0


def watch_services(platform: Platform, names: list[str], boot_seconds: float) -> dict[str, Activity]:
    """Watch all of these services until they are idle. Return each one that failed, as it was at that moment."""
    failed: dict[str, Activity] = {}
    watched, booted = set(names), time.monotonic() + boot_seconds
    deadline = booted + QUIET_SECONDS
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
                    deadline = min(max(deadline, time.monotonic() + QUIET_SECONDS), booted + LONGEST_WATCH_SECONDS)
    return failed
