"""What of an agent runs now on Linux: its service and its runs."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...._model import layout
from ...._state.state_file import read_record
from ...._system.posix.locks import is_locked
from . import systemd
from .confinement_check import stub_of

SERVICE_STATES = {
    "running": "running",
    "exited": "finished",
    "auto-restart": "restarting",
    "auto-restart-queued": "restarting",
}


class Activity(NamedTuple):
    unit: str
    state: str
    pid: int
    restarts: int

    @property
    def generation(self) -> str | None:
        """A run's. The service's is in its admission record."""
        parts = self.unit.split(".")
        return parts[2] if len(parts) > 2 else None

    @property
    def instance(self) -> str | None:
        """Of a person's run."""
        parts = self.unit.removeprefix(layout.UNIT_PREFIX).split(".")
        return (
            layout.instance_name(parts[0], parts[3].partition("-")[0]) if len(parts) > 3 and "-" in parts[3] else None
        )

    def record(self) -> dict[str, Any]:
        """Whose run it is, and what it was started with. Empty for root's, and for a spare."""
        return read_record(layout.run_record(self.unit)) if self.instance else {}


class ProcessSnapshot:
    """One look at the units of any number of agents."""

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

    def spares(self, name: str) -> list[Activity]:
        return [activity for activity in self._transient(name) if activity.instance and not activity.record()]

    def _transient(self, name: str) -> list[Activity]:
        prefix = f"{layout.UNIT_PREFIX}{name}.run."
        return [
            activity
            for unit, activity in self._activities.items()
            if unit.startswith(prefix) and activity.state != "stopped"
        ]


def _state(shown: dict[str, str]) -> str:
    fallback = {"activating": "starting", "failed": "failed"}.get(shown["ActiveState"], "stopped")
    return SERVICE_STATES.get(shown["SubState"], fallback)


def gateway_is_running(instance: str) -> bool:
    return is_locked(layout.stand_ins_file(instance))
