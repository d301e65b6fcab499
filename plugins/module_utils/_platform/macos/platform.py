"""Provides what `_core/platform.py` lists, on macOS."""

from __future__ import annotations

from ..._model.layout import account_name, instance_name
from ..._model.macos import layout as names
from ..._state.log_files import gateway_lines, service_lines, show_logs
from ..._system.files import remove_if_empty, unlink
from ..._system.posix.locks import is_root
from ..posix.privileged.accounts import is_id_taken
from ..posix.privileged.person import find_person
from ..posix.proof.unauthorised_user import try_as_unauthorised_user
from ..posix.standing import standing_of
from .facts import gather as gather_facts
from .grants import revoke_leftover_access
from .network import end_gateway, network_error, reconcile_network, restart_helpers
from .path_access import path_access
from .privileged import acl, pf
from .privileged.accounts import numbers_of
from .privileged.denials import file_refusals
from .privileged.inspector import process_snapshot
from .privileged.running import end_orphaned, gateway_is_running
from .proof.prover import MacProber as make_prober
from .resources import new_builder
from .service import restart_services
from .shutdown import check_live_confinement, end_runs, has_processes, kill_agents, stop_everything

__all__ = [
    "account_name", "check_live_confinement", "end_gateway", "end_runs", "file_refusals", "find_person",
    "gateway_is_running", "gateway_lines", "gather_facts", "has_processes", "is_id_taken", "is_root", "kill_agents",
    "make_prober", "network_error", "new_builder", "path_access", "process_snapshot", "processor_seconds",
    "reconcile_network", "release", "restart_helpers", "restart_services", "revoke_leftover_access", "service_lines",
    "show_logs", "standing_of", "stop_everything", "try_as_unauthorised_user",
]  # fmt: skip


def release(name: str | None) -> None:
    end_orphaned()
    if name:
        acl.AclRecord(name).take_back(acl.AclRecord(name).entries())
        for number in numbers_of(name):
            pf.forget(number)
            unlink(names.refusals_file(instance_name(name, number)))
        unlink(names.refusals_file(name))
    else:
        pf.release_reference()
        unlink(names.LAUNCHD_LOG)
        remove_if_empty(names.RUNS)


def processor_seconds(name: str) -> float:
    """It is not measured here, so a new service is watched for a fixed time."""
    return 0
