"""Looks at, restarts and ends what an agent runs, through the helper, the Task Scheduler and the process table."""

from __future__ import annotations

import contextlib
import glob
import time

from ..._engine.program import installed_digest
from ..._engine.reconcile import Reconciler
from ..._model.errors import SandboxError
from ..._model.layout import agent_of
from ..._model.person import Standing
from ..._model.plan import Plan
from ..._model.results import CheckResult
from ..._model.windows import layout
from ..._state.gateway_config import loopback_gateway_config
from ..._state.instances import people_resources
from ..._state.manifest import Manifest, agent_names
from ..._state.service_record import admission_record, record_path
from ..._system.files import unlink
from ..._system.windows import api, processes, security
from ..._system.windows.host import FOLDERS
from .helper_client import is_running, send_command, snapshot
from .privileged import powershell
from .privileged.callers import Person, uid_of
from .privileged.inspector import Activity, ProcessSnapshot
from .resources import new_builder

START_SECONDS = 180
WINDOW_IS_OPEN = "A Windows Sandbox window is open, and may be this agent's. Close it, and try again."


def process_snapshot(names: list[str]) -> ProcessSnapshot:
    return ProcessSnapshot(snapshot()["runs"])


def check_live_confinement(activity: Activity, _manifest: Manifest) -> list[CheckResult]:
    """A token cannot gain a group or a privilege, so what was read at the start still holds."""
    return [CheckResult(*check) for check in activity.run["facts"]] if activity.run else []


def find_person(uid: int) -> Person:
    """Return the person with the groups that they had at the start of their run, as Windows does until a sign-in."""
    for run in snapshot()["runs"]:
        if run["record"].get("uid") == uid:
            person = Person(*run["record"]["person"])
            if not _is_deleted(person.sids[0]):
                return person
    raise SandboxError("That person's account no longer exists.")


def _is_deleted(sid: str) -> bool:
    try:
        security.name_of(sid)
    except OSError as error:
        # Any other error, such as a domain that cannot be reached, says nothing about the account.
        return api.error_code(error) == api.ERROR_NONE_MAPPED
    return False


def standing_of(name: str, uid: int, users: list[str]) -> Standing:
    """Only a sign-in gives a person's groups, so while `users` has a group, whoever has an account counts as listed.

    LookupAccountName also says that it knows no such name when a domain's server does not answer in time.
    """
    has_groups = any(entry.startswith("%") for entry in users)
    try:
        own, *named = [security.sid_of(entry) for entry in (name, *users) if not entry.startswith("%")]
    except OSError:
        return "unknown"
    if any(sid and uid_of(sid) == uid for sid in named):
        return "listed"
    if own and uid_of(own) == uid:
        return "listed" if has_groups else "unlisted"
    return "unknown" if has_groups or None in named else "unlisted"


def end_gateway(instance: str) -> None:
    """Do nothing: a gateway ends with its instance's last run."""


def gateway_is_running(instance: str) -> bool:
    return instance in snapshot()["gateways"]


def network_error(name: str, plan: Plan | None) -> str | None:
    if plan and not is_running():
        return f"the scheduled task {layout.HELPER_TASK} is not running"
    for instance, config_hash in snapshot()["gateways"].items():
        if agent_of(instance) == name and config_hash != loopback_gateway_config(instance, plan)["stamp"]:
            return "the gateway does not enforce the current policy"
    return None


def reconcile_network(name: str, plan: Plan | None) -> None:
    """Update the firewalls and the gateways. Windows checks open connections again when a filter changes."""
    builder = new_builder()
    for spec in (plan["prepare"] if plan else []) + people_resources(name):
        if spec["kind"] == "firewall":
            Reconciler(check_mode=False).ensure(builder.build(spec))
    send_command({"verb": "align", "agent": name})


def end_runs(units: list[str]) -> None:
    if units and is_running():
        send_command({"verb": "end", "units": units})


def _stop_service(name: str) -> None:
    powershell.ask("Stop-AgentTask", {"name": layout.service_task(name)})
    end_runs([run["unit"] for run in snapshot()["runs"] if run["agent"] == name and run["purpose"] == "service"])
    unlink(record_path(name))


def _has_reported(name: str) -> bool:
    try:
        return bool(admission_record(name))
    except PermissionError:
        # Windows refuses to open a file while the service's task is renaming it into place.
        return False


def restart_services(names: list[str]) -> dict[str, str]:
    for name in names:
        _stop_service(name)
        powershell.ask("Start-AgentTask", {"name": layout.service_task(name)})
    deadline = time.monotonic() + START_SECONDS
    while not all(map(_has_reported, names)) and time.monotonic() < deadline:
        time.sleep(0.05)
    silent = {"refused": "its scheduled task never reached the helper."}
    records = {name: admission_record(name) or silent for name in names}
    return {name: record["refused"] for name, record in records.items() if "refused" in record}


def restart_helpers() -> None:
    """Restart an outdated helper, and the services too: their jobs end with it, and their tasks run the old program."""
    services: list[str] = []
    if is_running() and snapshot()["program"] != installed_digest():
        before = process_snapshot(agent_names())
        services = [name for name in agent_names() if before.service(name).state in ("running", "restarting")]
        powershell.ask("Stop-AgentTask", {"name": layout.HELPER_TASK})
    # Any command starts the helper.
    send_command({"verb": "census"})
    restart_services(services)


def _count_processes(name: str, kill: bool) -> int:
    """Go by the group in their tokens, which also finds what WMI or COM started outside the job."""
    sid = security.local_sid_of(layout.group(name))
    return processes.count_members(sid, kill) if sid else 0


def _may_have_window(name: str) -> bool:
    """Nothing says whose a Windows Sandbox window is. Closing a person's own would lose work, so it is left open."""
    files = glob.glob(f"{glob.escape(FOLDERS.programs)}\\{name}.*.wsb")
    return bool(files and powershell.ask("Test-AgentSandboxWindow"))


def has_processes(name: str) -> bool:
    return _count_processes(name, kill=False) > 0 or _may_have_window(name)


def kill_agents(names: list[str]) -> dict[str, str]:
    causes = {}
    # The processes go first, since that needs neither the helper nor PowerShell.
    for name in names:
        _count_processes(name, kill=True)
    for name in names:
        with contextlib.suppress(SandboxError, OSError):
            end_runs([run["unit"] for run in snapshot()["runs"] if run["agent"] == name])
            _stop_service(name)
        for _round in range(50):
            if not _count_processes(name, kill=True):
                break
            time.sleep(0.1)
        else:
            causes[name] = "Some of its processes could not be ended."
    return {**causes, **dict.fromkeys(filter(_may_have_window, names), WINDOW_IS_OPEN)}


def stop_everything(name: str) -> None:
    if cause := kill_agents([name]).get(name):
        raise SandboxError(f"{name}: {cause}")


def processor_seconds(name: str) -> float:
    """Windows does not measure this, so a deploy watches a new service for a fixed time."""
    return 0
