"""macOS's side of ../mechanism.py."""

from __future__ import annotations

from collections.abc import Callable

from ..._engine import seatbelt
from ..._engine.accounts import is_taken as is_id_taken
from ..._engine.files import remove_if_empty, unlink
from ..._engine.reconcile import Resource
from ..layout import account_name
from ..logfiles import gateway_lines, service_lines, show_logs
from ..mechanism import PromptManager as new_manager
from ..people.person import acting_as, find_person, is_listed
from ..posix import is_root, lock
from ..proof.strangers import try_as_stranger
from ..resources import Builder
from ..stamps import service_fault, service_refusal
from . import acl, names, pf
from .accounts import Account, numbers_of
from .acl import revoke_leftover_access
from .facts import gather as gather_facts
from .folders import AgentDirectory, Gate
from .launchd import Job
from .network import bring_network_into_line, gateway_is_running, network_fault, renew_helpers
from .proof.prover import proving
from .reports import file_refusals, path_fate
from .running import Census, end_at_once, end_deserted, end_runs, has_processes, live_facts, stop_everything
from .service import restart_services

__all__ = [
    "account_name", "acting_as", "bring_network_into_line", "census", "end_at_once", "end_runs", "file_refusals",
    "find_person", "gateway_is_running", "gateway_lines", "gather_facts", "has_processes", "is_id_taken", "is_listed",
    "is_root", "live_facts", "lock", "network_fault", "new_manager", "path_fate", "processor_seconds", "proving", "release",
    "renew_helpers", "resource_kinds", "restart_services", "revoke_leftover_access", "service_fault", "service_lines", "service_refusal",
    "show_logs", "stop_everything", "try_as_stranger",
]  # fmt: skip


def census(names: list[str]) -> Census:
    return Census()


def resource_kinds(builder: Builder) -> dict[str, Callable[..., Resource]]:
    return {
        "account": Account,
        "acl": acl.Grant,
        "agent_directory": AgentDirectory,
        "gate": Gate,
        "launchd_job": Job,
        "only_acls": acl.OnlyGrants,
        "seatbelt_profile": seatbelt.Profile,
    }


def release(name: str | None) -> None:
    end_deserted()
    if name:
        acl.Given(name).take_back(acl.Given(name).entries())
        for number in numbers_of(name):
            pf.forget(number)
    else:
        pf.let_go()
        unlink(names.LAUNCHD_LOG)
        remove_if_empty(names.RUNS)


def processor_seconds(name: str) -> float:
    """It is not measured here, so a new service is watched for a fixed time."""
    return 0
