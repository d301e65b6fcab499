"""Windows' side of ../mechanism.py."""

from __future__ import annotations

import importlib
import time
from collections.abc import Callable

from ..._engine.files import remove_if_empty
from ..._engine.reconcile import Resource
from ..logfiles import gateway_lines, service_lines, show_logs
from ..mechanism import PromptManager as new_manager
from ..resources import Builder
from ..stamps import service_fault, service_refusal
from . import engine, names
from .access import Access
from .accounts import LocalUser
from .facts import gather as gather_facts
from .facts import slots_in_use
from .files import file_kinds
from .firewall import Firewall
from .handback import take_all_back
from .hidden_folders import HiddenContents
from .host import FOLDERS, is_root
from .leftovers import NoOldAccess, revoke_leftover_access
from .names import account as account_name
from .network import bring_network_into_line, gateway_is_running, network_fault
from .people import acting_as, is_listed
from .prover import proving, try_as_stranger
from .reports import file_refusals, path_fate
from .running import Census as census
from .running import end_at_once, end_runs, find_person, has_processes, live_facts, renew_helpers, restart_services, stop_everything

__all__ = [
    "account_name", "acting_as", "bring_network_into_line", "census", "end_at_once", "end_runs", "file_refusals",
    "find_person", "gateway_is_running", "gateway_lines", "gather_facts", "has_processes", "is_listed", "is_root",
    "live_facts", "network_fault", "new_manager", "path_fate", "processor_seconds", "proving", "renew_helpers", "restart_services",
    "revoke_leftover_access", "service_fault", "service_lines", "service_refusal", "show_logs", "stop_everything",
    "try_as_stranger",
]  # fmt: skip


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
        "hidden_contents": HiddenContents,
        "local_group": lambda name: engine.EngineResource(f"group {name}", "AgentGroup", {"name": name}),
        "local_user": LocalUser,
        "loopback_exemption": lambda package: engine.EngineResource(f"loopback exemption of {package}", "AgentLoopback", {"package": package}),
        "no_old_access": NoOldAccess,
        "sandbox_file": lambda **spec: engine.EngineResource(spec["path"], "AgentSandboxConfig", spec),
        "task": lambda **spec: engine.EngineResource(f"task {spec['name']}", "AgentTask", spec),
    }


def release(name: str | None) -> None:
    if name:
        take_all_back(name)
    else:
        remove_if_empty(FOLDERS.python_site)


def processor_seconds(name: str) -> float:
    """It is not measured here, so a new service is watched for a fixed time."""
    return 0
