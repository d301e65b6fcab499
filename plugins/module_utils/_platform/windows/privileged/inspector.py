"""Provides what `_status/inspector.py` lists, on Windows."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...._model.windows import layout
from ...._model.windows.calls import RunInfo
from ...._state import log_files
from ...._state.service_record import admission_record
from .launcher import Launcher


class Activity(NamedTuple):
    unit: str
    state: str
    run: RunInfo | None
    restarts: int = 0
    generation: str | None = None
    instance: str | None = None

    def record(self) -> dict[str, Any]:
        return dict(self.run["record"]) if self.run else {}


class ProcessSnapshot:
    def __init__(self, runs: list[RunInfo]) -> None:
        self._runs = runs

    def _runs_of(self, name: str, purpose: str) -> list[RunInfo]:
        return [run for run in self._runs if run["agent"] == name and run["purpose"] == purpose]

    def service(self, name: str) -> Activity:
        record, run = admission_record(name), next(iter(self._runs_of(name, "service")), None)
        state = "running" if run else "stopped"
        if not run and record.get("state") == "finished":
            state = "finished"
        # An older record is that of a task that was stopped during its pause.
        elif not run and record.get("state") == "restarting" and time.time() < record["time"] + 2 * layout.MAX_PAUSE:
            state = "restarting"
        return Activity(layout.service_task(name), state, run, record.get("restarts", 0))

    def runs(self, name: str) -> list[Activity]:
        return [
            Activity(run["unit"], "running", run, 0, run["generation"], run["seat"] if run["record"] else None)
            for run in self._runs_of(name, "run")
        ]

    def prewarmed(self, _name: str) -> list[Activity]:
        return []


def file_refusals(instance: str, since: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Windows logs none without a host-wide audit policy."""
    return iter(())


class Inspector:
    """The helper's own inspector, which reads the launcher directly. Other processes ask the helper."""

    account_name = staticmethod(layout.account_name)
    file_refusals = staticmethod(file_refusals)
    gateway_lines = staticmethod(log_files.gateway_lines)
    service_lines = staticmethod(log_files.service_lines)

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher

    def process_snapshot(self, names: list[str]) -> ProcessSnapshot:
        return ProcessSnapshot(self._launcher.snapshot()["runs"])

    def gateway_is_running(self, instance: str) -> bool:
        return instance in self._launcher.snapshot()["gateways"]
