"""Finds out what of an agent is running on Linux: its service and its runs."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...._model import layout
from ...._state.state_file import read_record
from . import systemd
from .confinement_check import stub_of

SERVICE_STATES = {
    "running": "running",
    "exited": "finished",
    "auto-restart": "restarting",
    "auto-restart-queued": "restarting",
}


class Activity(NamedTuple):
    """A service or a run. A run's unit is named PREFIX-AGENT.run.GENERATION.[ACCOUNT-]SERIAL.service."""

    unit: str
    state: str
    pid: int
    restarts: int

    @property
    def generation(self) -> str | None:
        """The generation of a run's plan. A service's is in its admission record."""
        parts = self.unit.split(".")
        return parts[2] if len(parts) > 2 else None

    @property
    def instance(self) -> str | None:
        """The instance that a person's run belongs to."""
        parts = self.unit.removeprefix(layout.UNIT_PREFIX).split(".")
        if len(parts) > 3 and "-" in parts[3]:
            return layout.instance_name(parts[0], parts[3].partition("-")[0])
        return None

    def record(self) -> dict[str, Any]:
        """Return whose run this is and how it was started. Root's runs and prewarmed sandboxes have no record."""
        return read_record(layout.run_record(self.unit)) if self.instance else {}


class ProcessSnapshot:
    """The state of any number of agents' units, read at one time."""

    def __init__(self, names: list[str]) -> None:
        units = [layout.service_unit(name) for name in names] + systemd.loaded_units(layout.transient_unit("*", "run"))
        self._activities = {
            unit: Activity(unit, _state(shown), stub_of(int(shown.get("MainPID", 0))), int(shown.get("NRestarts", 0)))
            for unit, shown in systemd.show(units, "ActiveState", "SubState", "MainPID", "NRestarts").items()
        }

    def service(self, name: str) -> Activity:
        return self._activities[layout.service_unit(name)]

    def runs(self, name: str) -> list[Activity]:
        return [activity for activity in self._transient(name) if not activity.instance or activity.record()]

    def prewarmed(self, name: str) -> list[Activity]:
        return [activity for activity in self._transient(name) if activity.instance and not activity.record()]

    def _transient(self, name: str) -> list[Activity]:
        prefix = f"{layout.UNIT_PREFIX}{name}.run."
        return [each for each in self._activities.values() if each.unit.startswith(prefix) and each.state != "stopped"]


def _state(shown: dict[str, str]) -> str:
    fallback = {"activating": "starting", "failed": "failed"}.get(shown["ActiveState"], "stopped")
    return SERVICE_STATES.get(shown["SubState"], fallback)
