"""What of an agent runs on a Mac now, from the sandboxes' records and the kernel's list of processes."""

from __future__ import annotations

import os
import time
from typing import Any, NamedTuple

from ..._engine.agent_folders import delete_tree
from ..._model.errors import SandboxError
from ..._model.macos import layout
from ..._model.results import CheckResult
from ..._state.manifest import Manifest
from ..._state.service_record import admission_record, record_path
from ..._state.state_file import read_if_sound
from ..._system.files import unlink
from ..._system.posix.locks import is_locked
from . import launchd
from .privileged import processes
from .privileged.sandbox import fence_fact, folder_of

TIDY_SECONDS = 30


class Activity(NamedTuple):
    unit: str
    state: str
    restarts: int = 0
    # Its sandbox's mark and record, while it has one.
    mark: int = 0
    noted: dict[str, Any] = {}  # noqa: RUF012

    @property
    def generation(self) -> str | None:
        return self.noted.get("generation")

    @property
    def instance(self) -> str | None:
        return self.noted.get("instance")

    def record(self) -> dict[str, Any]:
        return self.noted if self.instance else {}


def sandboxes(agent: str | None, *purposes: str) -> dict[int, dict[str, Any]]:
    """By mark. Also those whose root's end has died, which may have left processes."""
    marks = [int(name) for name in os.listdir(layout.RUNS) if name.isdigit()] if os.path.isdir(layout.RUNS) else []
    records = {mark: read_if_sound(f"{folder_of(mark)}/record.json") for mark in marks}
    return {
        mark: record
        for mark, record in records.items()
        if agent in (None, record.get("agent")) and (not purposes or record.get("purpose") in purposes)
    }


def _is_attended(mark: int) -> bool:
    return is_locked(f"{folder_of(mark)}/lock")


class ProcessSnapshot:
    def __init__(self) -> None:
        found = sandboxes(None, "run", "service")
        deserted = [mark for mark in found if not _is_attended(mark)]
        alive = {*found} - {*deserted} | {process.mark for process in processes.marked(deserted)}
        self._alive = {mark: record for mark, record in found.items() if mark in alive}

    def _of(self, name: str, is_service: bool) -> list[tuple[int, dict[str, Any]]]:
        """What a service has left behind counts as a run, and is ended as one."""
        own = [(mark, record) for mark, record in self._alive.items() if record["agent"] == name]
        return [
            (mark, record)
            for mark, record in own
            if (record["purpose"] == "service" and _is_attended(mark)) == is_service
        ]

    def service(self, name: str) -> Activity:
        label, admitted = layout.service_label(name), admission_record(name)
        for mark, record in self._of(name, is_service=True):
            return Activity(label, "running", admitted.get("restarts", 0), mark, record)
        if not launchd.is_loaded(label):
            return Activity(label, "stopped")
        return Activity(
            label,
            "finished" if admitted.get("finished") else "restarting" if admitted else "starting",
            admitted.get("restarts", 0),
        )

    def runs(self, name: str) -> list[Activity]:
        return [
            Activity(f"{layout.PREFIX}.run.{name}.{mark}", "running", 0, mark, record)
            for mark, record in self._of(name, is_service=False)
        ]

    def spares(self, name: str) -> list[Activity]:
        return []


def check_live_confinement(activity: Activity, manifest: Manifest) -> list[CheckResult]:
    pid = activity.noted.get("pid")
    if not activity.mark or not pid:
        return []
    # Until its stub has been admitted, sandbox-exec may still be at work.
    facts = [fence_fact(pid)] if activity.noted.get("admitted") else []
    facts.append(
        CheckResult("process.launch", _is_attended(activity.mark), "the launcher's process that ends it is there")
    )
    left = processes.marked([activity.mark])
    return facts if pid in [process.pid for process in left] or (left and not facts[-1].holds) else []


def end(marks: list[int], wait: bool = True) -> bool:
    """Whether nothing is left. With `wait`, root's ends have also handed back what was lent."""
    if not processes.kill(marks):
        return False
    deadline = time.monotonic() + TIDY_SECONDS * wait
    for mark in marks:
        while _is_attended(mark) and time.monotonic() < deadline:
            time.sleep(0.02)
        if os.path.exists(f"{folder_of(mark)}/record.json") and not _is_attended(mark):
            delete_tree(folder_of(mark))
    return True


def _end_or_fail(marks: list[int], wait: bool = True) -> None:
    if not end(marks, wait):
        raise SandboxError("A process outlives KILL, most likely in a hung file system.")


def end_runs(units: list[str]) -> None:
    _end_or_fail([int(unit.rpartition(".")[2]) for unit in units])


def end_deserted() -> None:
    # One without a record is being made, and has no lock yet.
    end([mark for mark, record in sandboxes(None).items() if record and not _is_attended(mark)])


def has_processes(name: str) -> bool:
    return bool(processes.marked(sandboxes(name, "run", "service")))


def stop_everything(name: str, wait: bool = True) -> None:
    """The processes are ended even if launchd keeps the job."""
    try:
        launchd.unload(layout.service_label(name))
        unlink(record_path(name))
    finally:
        _end_or_fail(list(sandboxes(name, "run", "service", "gateway")), wait)


def end_at_once(agents: list[str]) -> dict[str, str]:
    processes.kill([mark for name in agents for mark in sandboxes(name, "run", "service", "gateway")])
    causes = {}
    for name in agents:
        try:
            stop_everything(name, wait=False)
        except (SandboxError, OSError) as error:
            causes[name] = str(error)
    return causes
