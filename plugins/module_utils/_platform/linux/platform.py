"""Provides what `_core/platform.py` lists, on Linux."""

from __future__ import annotations

from ..._model.layout import account_name
from ..._system.posix.locks import is_root
from ..posix.privileged.accounts import is_id_taken
from ..posix.privileged.person import find_person
from ..posix.proof.unauthorised_user import try_as_unauthorised_user
from ..posix.standing import standing_of
from .facts import gather_facts
from .live_confinement import check_live_confinement, revoke_leftover_access
from .network.gateway_control import end_gateway, network_error, reconcile_network
from .path_access import path_access
from .privileged.inspector import gateway_is_running, job_times, process_snapshot
from .privileged.journal import file_refusals, gateway_lines, service_lines, show_logs
from .proof.prover import LinuxProber as make_prober
from .resources.builder import new_builder
from .services import processor_seconds, restart_services
from .shutdown import end_runs, has_processes, kill_agents, release, restart_helpers, stop_everything

__all__ = [
    "account_name", "check_live_confinement", "end_gateway", "end_runs", "file_refusals", "find_person",
    "gateway_is_running", "gateway_lines", "gather_facts", "has_processes", "is_id_taken", "is_root", "job_times",
    "kill_agents", "make_prober", "network_error", "new_builder", "path_access", "process_snapshot",
    "processor_seconds", "reconcile_network", "release", "restart_helpers", "restart_services",
    "revoke_leftover_access", "service_lines", "show_logs", "standing_of", "stop_everything",
    "try_as_unauthorised_user",
]  # fmt: skip
