"""Ends an agent's processes on a Mac, and checks those that run."""

from __future__ import annotations

from ..._model.errors import SandboxError
from ..._model.macos import layout
from ..._model.results import CheckResult
from ..._state.manifest import Manifest
from ..._state.service_record import record_path
from ..._system.files import unlink
from .privileged import launchd, processes
from .privileged.running import Activity, end, is_attended, sandboxes
from .privileged.sandbox import check_seatbelt


def check_live_confinement(activity: Activity, manifest: Manifest) -> list[CheckResult]:
    pid = activity.sandbox.get("pid")
    if not activity.mark or not pid:
        return []
    # Until its stub has been admitted, sandbox-exec may still be at work.
    results = [check_seatbelt(pid)] if activity.sandbox.get("admitted") else []
    has_launcher = is_attended(activity.mark)
    claim, problem = "the launcher that will end it is running", "the launcher that would end it has died"
    results.append(CheckResult("process.launch", has_launcher, claim, problem))
    # Listed last, so that a sandbox that has just ended is not reported as broken.
    left = [process.pid for process in processes.marked([activity.mark])]
    return results if pid in left or (left and not has_launcher) else []


def _end_or_fail(marks: list[int], wait: bool = True) -> None:
    if not end(marks, wait):
        raise SandboxError("A process outlives KILL, most likely in a hung file system.")


def end_runs(units: list[str]) -> None:
    _end_or_fail([int(unit.rpartition(".")[2]) for unit in units])


def has_processes(name: str) -> bool:
    return bool(processes.marked(sandboxes(name, "run", "service")))


def stop_everything(name: str, wait: bool = True) -> None:
    """The processes are ended even if launchd keeps the job."""
    try:
        launchd.unload(layout.service_label(name))
        unlink(record_path(name))
    finally:
        _end_or_fail(list(sandboxes(name, "run", "service", "gateway")), wait)


def kill_agents(agents: list[str]) -> dict[str, str]:
    processes.kill([mark for name in agents for mark in sandboxes(name, "run", "service", "gateway")])
    causes = {}
    for name in agents:
        try:
            stop_everything(name, wait=False)
        except (SandboxError, OSError) as error:
            causes[name] = str(error)
    return causes
