"""Provides what `_core/platform.py` lists, on Linux."""

from __future__ import annotations

from ..._model import layout
from ..._model.layout import account_name
from ..._model.results import CheckResult
from ..._state.manifest import Manifest
from ..._system.posix.locks import is_root
from ..posix.privileged.accounts import is_taken as is_id_taken
from ..posix.privileged.person import find_person
from ..posix.proof.unauthorised_user import try_as_unauthorised_user
from .facts import gather as gather_facts
from .live_confinement import check_live_confinement
from .network.gateway_control import bring_into_line as reconcile_network
from .network.gateway_control import fault as network_error
from .path_access import path_access
from .privileged import systemd
from .privileged.journal import file_refusals, gateway_lines, service_lines, show_logs
from .privileged.running import ProcessSnapshot, gateway_is_running
from .privileged.systemd import stop as end_runs
from .proof.prover import proving
from .resources.builder import new_builder
from .services import processor_seconds, restart_services
from .shutdown import end_at_once, has_processes, stop_everything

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
    "is_id_taken",
    "is_root",
    "network_error",
    "new_builder",
    "path_access",
    "process_snapshot",
    "processor_seconds",
    "proving",
    "reconcile_network",
    "release",
    "renew_helpers",
    "restart_services",
    "revoke_leftover_access",
    "service_lines",
    "show_logs",
    "stop_everything",
    "try_as_unauthorised_user",
]  # fmt: skip


def process_snapshot(names: list[str]) -> ProcessSnapshot:
    return ProcessSnapshot(names)


def renew_helpers() -> None:
    """They come back with the new program at their next use."""
    systemd.stop(systemd.loaded_units(layout.gateway_unit("*"), layout.publisher_unit("*", "*", "service")))


def release(name: str | None) -> None:
    systemd.stop([layout.slice_unit(name) if name else layout.PARENT_SLICE])


def revoke_leftover_access(manifest: Manifest) -> list[CheckResult]:
    """Linux grants by mounts, which end with their sandbox."""
    return []
