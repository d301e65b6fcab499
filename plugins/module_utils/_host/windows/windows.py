"""Windows, as the shared code sees it. mechanism.py says what each of these does."""

from __future__ import annotations

import importlib
import ntpath
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

from ..._engine.errors import SandboxError
from ..._engine.files import remove_if_empty
from ..._engine.paths import is_within
from ..._engine.reconcile import Reconciler, Resource
from .. import layout
from ..manifest import Plan, agent_names
from ..people.records import people_resources
from ..program import installed_digest
from ..resources import Builder
from ..stamps import service_fault, service_refusal
from . import engine, names
from .access import Access
from .accounts import LocalUser
from .calling import ask, ask_if_running
from .facts import gather as gather_facts
from .facts import slots_in_use
from .files import file_kinds
from .firewall import Firewall
from .gateways import orders_of
from .handback import take_all_back
from .host import FOLDERS, is_root
from .logs import gateway_lines, show_logs
from .names import account as account_name
from .people import Person, acting_as, is_listed
from .prover import proving, try_as_stranger
from .running import Census as census
from .running import all_runs, end_at_once, end_runs, has_processes, live_facts, restart_services, stop_everything
from .win32 import security

__all__ = [
    "account_name", "acting_as", "census", "end_at_once", "end_runs", "gateway_lines", "gather_facts", "has_processes", "is_listed", "is_root",
    "live_facts", "proving", "restart_services", "service_fault", "service_refusal", "show_logs", "stop_everything", "try_as_stranger",
]  # fmt: skip


class Manager:
    """The Task Scheduler knows of a change at once."""

    outdated = False

    def reload_if_outdated(self) -> None:
        self.outdated = False


new_manager = Manager


def lock(fd: int) -> None:
    msvcrt = importlib.import_module("msvcrt")
    while True:
        try:
            msvcrt.locking(fd, msvcrt.LK_NBLCK, 1)
            return
        except PermissionError:
            time.sleep(0.1)


def is_id_taken(number: int) -> bool:
    return number % names.SLOTS in slots_in_use()


def resource_kinds(builder: Builder) -> dict[str, Callable[..., Resource]]:
    return {
        **file_kinds(builder),
        "access": Access,
        "feature": engine.Feature,
        "firewall": Firewall,
        "local_group": lambda name: engine.EngineResource(f"group {name}", "AgentGroup", {"name": name}),
        "local_user": LocalUser,
        "loopback_exemption": lambda package: engine.EngineResource(f"loopback exemption of {package}", "AgentLoopback", {"package": package}),
        "sandbox_file": lambda **spec: engine.EngineResource(spec["path"], "AgentSandboxConfig", spec),
        "task": lambda **spec: engine.EngineResource(f"task {spec['name']}", "AgentTask", spec),
    }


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
        now = census(agent_names())
        services = [name for name in agent_names() if now.service(name).state in ("running", "restarting")]
        engine.ask("Stop-AgentTask", {"name": names.HELPER_TASK})
    ask("census")
    restart_services(services)


def release(name: str | None) -> None:
    if name:
        take_all_back(name)
    else:
        remove_if_empty(FOLDERS.python_site)


def _gateways(name: str) -> dict[str, str]:
    return {instance: stamp for instance, stamp in ask_if_running("census").get("gateways", {}).items() if layout.agent_of(instance) == name}


def gateway_is_running(instance: str) -> bool:
    return instance in _gateways(layout.agent_of(instance))


def network_fault(name: str, plan: Plan | None) -> str | None:
    if plan and not ask_if_running("census"):
        return f"the scheduled task {names.HELPER_TASK} is not running"
    is_outdated = any(stamp != orders_of(instance, plan)["stamp"] for instance, stamp in _gateways(name).items())
    return "the gateway does not enforce the current policy" if is_outdated else None


def bring_network_into_line(name: str, plan: Plan | None) -> None:
    """Windows weighs open connections again when a filter changes."""
    builder = Builder()
    for spec in (plan["prepare"] if plan else []) + people_resources(name):
        if spec["kind"] == "firewall":
            Reconciler(check_mode=False).ensure(builder.build(spec))
    ask("align", agent=name)


def file_refusals(_instance: str, _since: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Windows logs none without a host-wide audit policy."""
    return iter(())


def path_fate(plan: Plan, path: str) -> tuple[str, str, str]:
    path, launch = os.path.realpath(path), plan["launch"]
    if hidden := next((place for place in plan["files"]["hide"] if is_within(path, place)), None):
        return path, "hidden", f"files.hide: {hidden}"
    places: list[Any] = [(place, mode, f"files.{mode}: {place}") for mode in ("write", "read") for place in plan["files"][mode]]
    if launch["account"]:
        places += [(ntpath.normpath(layout.instance_folder(plan["name"])), "write", "its own folders")]
    places += [(launch["code"], "read", "its own code")] * bool(launch["code"])
    places += [(place, "none", "closed to other accounts") for place in (security.profiles_folder(), FOLDERS.state)]
    places += [(place, "read", f"every agent sees {place}") for place in (FOLDERS.system, ntpath.dirname(FOLDERS.programs))]
    for place, access, rule in places:
        if is_within(path, place):
            return path, access, rule
    if launch["account"] and not launch["contained"]:
        return path, "read", "files.read is waived, so it reads this if every account may"
    return path, "none", "not in files.read or files.write"
