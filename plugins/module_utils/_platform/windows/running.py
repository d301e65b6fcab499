"""What of an agent runs now, as the helper and the process table have it."""

from __future__ import annotations

import contextlib
import time
from typing import Any, NamedTuple

from ..._engine.program import installed_digest
from ..._model.errors import SandboxError
from ..._model.results import CheckResult
from ..._model.windows import layout
from ..._state.manifest import Manifest, agent_names
from ..._state.service_record import admission_record, record_path
from ..._system.files import unlink
from ..._system.windows import processes, security
from . import service
from .helper_client import ask, ask_if_running
from .privileged import powershell, windows_sandbox
from .privileged.people import Person

START_SECONDS = 180


class Activity(NamedTuple):
    unit: str
    state: str
    restarts: int = 0
    generation: str | None = None
    instance: str | None = None
    details: dict[str, Any] | None = None

    def record(self) -> dict[str, Any]:
        return dict(self.details["record"]) if self.details else {}


def all_runs() -> list[dict[str, Any]]:
    return list(ask_if_running("census").get("runs", []))


class ProcessSnapshot:
    def __init__(self, _names: list[str]) -> None:
        self._runs = all_runs()

    def _of(self, name: str, purpose: str) -> list[dict[str, Any]]:
        return [run for run in self._runs if (run["agent"], run["purpose"]) == (name, purpose)]

    def service(self, name: str) -> Activity:
        noted, run = admission_record(name), next(iter(self._of(name, "service")), None)
        is_pausing = noted.get("state") == "restarting" and time.time() - noted["time"] < 2 * service.LONGEST_PAUSE
        state = "running" if run else noted["state"] if is_pausing or noted.get("state") == "finished" else "stopped"
        return Activity(layout.service_task(name), state, noted.get("restarts", 0), None, None, run)

    def runs(self, name: str) -> list[Activity]:
        return [
            Activity(run["unit"], "running", 0, run["generation"], run["seat"] if run["record"] else None, run)
            for run in self._of(name, "run")
        ]

    def spares(self, _name: str) -> list[Activity]:
        return []


def check_live_confinement(activity: Activity, _manifest: Manifest) -> list[CheckResult]:
    """A token cannot gain a group or a privilege, so what was read at the start still holds."""
    return [CheckResult(*fact) for fact in activity.details["facts"]] if activity.details else []


def end_runs(units: list[str]) -> None:
    if units:
        ask_if_running("end", units=units)


def _stop_service(name: str) -> None:
    powershell.ask("Stop-AgentTask", {"name": layout.service_task(name)})
    end_runs([run["unit"] for run in all_runs() if (run["agent"], run["purpose"]) == (name, "service")])
    unlink(record_path(name))


def _has_reported(name: str) -> bool:
    try:
        return bool(admission_record(name))
    except PermissionError:
        # Windows refuses to open a file while the service's task is renaming it into place.
        return False


def restart_services(agents: list[str]) -> dict[str, str]:
    for name in agents:
        _stop_service(name)
        powershell.ask("Start-AgentTask", {"name": layout.service_task(name)})
    deadline = time.monotonic() + START_SECONDS
    while not all(map(_has_reported, agents)) and time.monotonic() < deadline:
        time.sleep(0.05)
    states = {
        name: admission_record(name) or {"refused": "its scheduled task never reached the helper."} for name in agents
    }
    return {name: state["refused"] for name, state in states.items() if "refused" in state}


def _processes(name: str, kill: bool) -> int:
    """By the group in their tokens, which also finds what WMI or COM started outside the job."""
    sid = security.sid_of(layout.group(name))
    return processes.count_members(sid, kill) if sid else 0


def has_processes(name: str) -> bool:
    return bool(_processes(name, kill=False)) or windows_sandbox.may_be_open(name)


def end_at_once(agents: list[str]) -> dict[str, str]:
    """The processes go first, since that needs neither the helper nor PowerShell."""
    causes = {}
    for name in agents:
        _processes(name, kill=True)
    for name in agents:
        with contextlib.suppress(SandboxError, OSError):
            end_runs([run["unit"] for run in all_runs() if run["agent"] == name])
            _stop_service(name)
        for _round in range(50):
            if not _processes(name, kill=True):
                break
            time.sleep(0.1)
        else:
            causes[name] = "Some of its processes could not be ended."
    causes.update({name: windows_sandbox.STILL_OPEN for name in agents if windows_sandbox.may_be_open(name)})
    return causes


def stop_everything(name: str) -> None:
    if cause := end_at_once([name]).get(name):
        raise SandboxError(f"{name}: {cause}")


def find_person(uid: int) -> Person:
    """With the groups that they had at the start of their run. Windows too notices a change only at the next sign-in."""
    for run in all_runs():
        if run["record"].get("uid") == uid:
            person = Person(*run["record"]["person"])
            try:
                security.name_of(person.sids[0])
            except OSError:
                break
            return person
    raise SandboxError("That person is gone.")


def renew_helpers() -> None:
    """The helper's jobs end with it. A service's task cannot go on either, since the file that it imports from has changed."""
    services: list[str] = []
    if ask_if_running("census").get("program", installed_digest()) != installed_digest():
        now = ProcessSnapshot(agent_names())
        services = [name for name in agent_names() if now.service(name).state in ("running", "restarting")]
        powershell.ask("Stop-AgentTask", {"name": layout.HELPER_TASK})
    ask("census")
    restart_services(services)
