"""What of an agent runs on a Mac now, from the sandboxes' records and the kernel's list of processes."""

from __future__ import annotations

import os
import time
from typing import Any, NamedTuple

from ...._engine.agent_folders import delete_tree
from ...._model.layout import agent_of
from ...._model.macos import layout
from ...._state.service_record import admission_record
from ...._state.state_file import read_or_empty
from ...._system.posix.locks import is_locked
from . import launchd, processes
from .sandbox import SandboxRecord, folder_of

CLEANUP_SECONDS = 30


class Activity(NamedTuple):
    unit: str
    state: str
    restarts: int
    # Its sandbox's mark and record, or 0 and an empty record while it has none.
    mark: int
    sandbox: SandboxRecord

    @property
    def generation(self) -> str | None:
        return self.sandbox.get("generation")

    @property
    def instance(self) -> str | None:
        return self.sandbox.get("instance")

    def record(self) -> dict[str, Any]:
        return dict(self.sandbox) if self.instance else {}


def sandboxes(agent: str | None, *purposes: str) -> dict[int, SandboxRecord]:
    """Return the records by mark. They include sandboxes whose launcher has died, which may have left processes."""
    marks = [int(name) for name in os.listdir(layout.RUNS) if name.isdigit()] if os.path.isdir(layout.RUNS) else []
    records: dict[int, Any] = {mark: read_or_empty(f"{folder_of(mark)}/record.json") for mark in marks}
    return {
        mark: record
        for mark, record in records.items()
        if agent in (None, record.get("agent")) and (not purposes or record.get("purpose") in purposes)
    }


def is_attended(mark: int) -> bool:
    """Return True if the sandbox's launcher is alive."""
    return is_locked(f"{folder_of(mark)}/lock")


class ProcessSnapshot:
    def __init__(self, _names: list[str]) -> None:
        found = sandboxes(None, "run", "service")
        orphaned = [mark for mark in found if not is_attended(mark)]
        ended = set(orphaned) - {process.mark for process in processes.marked(orphaned)}
        self._alive = {mark: record for mark, record in found.items() if mark not in ended}

    def _of(self, name: str, is_service: bool) -> list[tuple[int, SandboxRecord]]:
        """What a service has left behind counts as a run, and is ended as one."""
        return [
            (mark, record)
            for mark, record in self._alive.items()
            if record["agent"] == name and (record["purpose"] == "service" and is_attended(mark)) == is_service
        ]

    def service(self, name: str) -> Activity:
        label, admitted = layout.service_label(name), admission_record(name)
        restarts = admitted.get("restarts", 0)
        for mark, record in self._of(name, is_service=True):
            return Activity(label, "running", restarts, mark, record)
        if not launchd.is_loaded(label):
            return Activity(label, "stopped", 0, 0, {})
        if not admitted:
            return Activity(label, "starting", 0, 0, {})
        return Activity(label, "finished" if admitted.get("finished") else "restarting", restarts, 0, {})

    def runs(self, name: str) -> list[Activity]:
        found = self._of(name, is_service=False)
        return [Activity(f"{layout.PREFIX}.run.{name}.{mark}", "running", 0, mark, record) for mark, record in found]

    def prewarmed(self, name: str) -> list[Activity]:
        return []


def gateways_of(name: str) -> dict[int, str]:
    """Return the instance that each of the agent's running gateways serves, by mark."""
    return {mark: record["serves"] for mark, record in sandboxes(name, "gateway").items()}


def gateway_is_running(instance: str) -> bool:
    return instance in gateways_of(agent_of(instance)).values()


def end(marks: list[int], wait: bool = True) -> bool:
    """Return True if no process is left. With `wait`, the launchers have also handed the people's files back."""
    if not processes.kill(marks):
        return False
    deadline = time.monotonic() + (CLEANUP_SECONDS if wait else 0)
    for mark in marks:
        while is_attended(mark) and time.monotonic() < deadline:
            time.sleep(0.02)
        if os.path.exists(f"{folder_of(mark)}/record.json") and not is_attended(mark):
            delete_tree(folder_of(mark))
    return True


def end_orphaned() -> None:
    """End the sandboxes whose launcher has died."""
    # One without a record is being made, and has no lock yet.
    end([mark for mark, record in sandboxes(None).items() if record and not is_attended(mark)])
