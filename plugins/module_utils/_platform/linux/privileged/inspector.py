"""Provides what `_status/inspector.py` lists, on Linux."""

from __future__ import annotations

import calendar
import time

from ...._model import jobs
from ...._model.layout import account_name, fake_ips_file
from ...._system.commands import output
from ...._system.posix.locks import is_locked
from . import systemd
from .journal import file_refusals, gateway_lines, service_lines
from .running import ProcessSnapshot

__all__ = [
    "account_name", "file_refusals", "gateway_is_running", "gateway_lines", "job_times", "process_snapshot",
    "service_lines",
]  # fmt: skip


def gateway_is_running(instance: str) -> bool:
    """A gateway holds the lock on its file of fake IPs from the moment that it is given its config."""
    return is_locked(fake_ips_file(instance))


def job_times(name: str, schedule: str) -> tuple[int, int | None]:
    service, timer = jobs.service_unit(name), jobs.timer_unit(name, schedule)
    pid = int(systemd.show([service], "MainPID")[service]["MainPID"])
    # systemctl prints the time in its own zone, and older versions have no option for another.
    shown = output("env", "TZ=UTC", "systemctl", "show", "--value", "--property=NextElapseUSecRealtime", "--", timer)
    if not shown.strip().endswith("UTC"):
        return pid, None
    return pid, calendar.timegm(time.strptime(shown.strip(), "%a %Y-%m-%d %H:%M:%S UTC"))


def process_snapshot(names: list[str]) -> ProcessSnapshot:
    return ProcessSnapshot(names)
