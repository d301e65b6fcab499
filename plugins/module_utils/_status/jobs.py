"""Says how an agent's last job ended, and when the next one starts."""

from __future__ import annotations

from typing import Protocol, cast

from .._model import jobs
from .._model.jobs import JobStatus
from .._state.manifest import Manifest
from .._state.state_file import read_or_empty
from .inspector import Inspector


class JobInspector(Protocol):
    """What a platform provides if it has the key `schedule`."""

    def job_times(self, name: str, schedule: str) -> tuple[int, int | None]:
        """Return the pid of the job that runs, or 0, and the time of the next."""


def job_status(inspector: Inspector, manifest: Manifest) -> JobStatus | None:
    """Return None for an agent without a schedule."""
    if not manifest.current or not (schedule := manifest.current["policy"].get("schedule")):
        return None
    path = jobs.record_file(manifest.name)
    earlier = read_or_empty(path)
    pid, next_time = cast(JobInspector, inspector).job_times(manifest.name, schedule)
    # Read twice, so that a job that begins or ends just now is not taken for a lost one.
    record = read_or_empty(path)
    last, started = record.get("last"), record.get("started")
    # The next job may run already, and not have stored its start yet.
    if started and pid != record.get("pid") and record == earlier:
        last, started = jobs.lost(started), None
    return JobStatus(last=last, running_since=started, next=None if manifest.is_halted or started else next_time)
