"""Provides what `_core/platform.py` lists, on Windows."""

from __future__ import annotations

from ..._model.windows import layout
from ..._model.windows.layout import account as account_name
from ..._state.log_files import gateway_lines, service_lines, show_logs
from ..._system.files import remove_if_empty
from ..._system.windows.host import FOLDERS, is_root
from .facts import gather as gather_facts
from .leftover_access import revoke_leftover_access
from .network import gateway_is_running, network_error, reconcile_network
from .path_access import file_refusals, path_access
from .privileged.accounts import slots_in_use
from .privileged.share_records import take_all_back
from .proof.prover import proving, try_as_unauthorised_user
from .resources import new_builder
from .running import ProcessSnapshot as process_snapshot
from .running import (
    check_live_confinement,
    end_at_once,
    end_runs,
    find_person,
    has_processes,
    renew_helpers,
    restart_services,
    stop_everything,
)

__all__ = [
    "account_name",
    "check_live_confinement",
    "end_at_once",
    "end_runs",
    "file_refusals",
    "find_person",
    "gateway_is_running",
    "gateway_lines",
    "gather_facts",
    "has_processes",
    "is_root",
    "network_error",
    "new_builder",
    "path_access",
    "process_snapshot",
    "processor_seconds",
    "proving",
    "reconcile_network",
    "renew_helpers",
    "restart_services",
    "revoke_leftover_access",
    "service_lines",
    "show_logs",
    "stop_everything",
    "try_as_unauthorised_user",
]  # fmt: skip


def is_id_taken(number: int) -> bool:
    return number % layout.SLOTS in slots_in_use()


def release(name: str | None) -> None:
    if name:
        take_all_back(name)
    else:
        remove_if_empty(FOLDERS.python_site)


def processor_seconds(name: str) -> float:
    """It is not measured here, so a new service is watched for a fixed time."""
    return 0
