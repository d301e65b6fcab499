"""Linux's side of mechanism.py."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import cast

from .._engine import systemd
from .._engine.accounts import Account
from .._engine.accounts import is_taken as is_id_taken
from .._engine.apparmor import Profile
from .._engine.data import AgentDirectory
from .._engine.packages import Package
from .._engine.reconcile import Resource
from .._engine.systemd import stop as end_runs
from .._engine.volumes import Volume
from . import layout
from .ending import end_at_once, has_processes, stop_everything
from .facts import gather as gather_facts
from .images.store import Image
from .journal import file_refusals, gateway_lines, service_lines, show_logs
from .launch.fates import path_fate
from .layout import account_name
from .manifest import Manifest
from .mechanism import Fact
from .network.control import bring_into_line as bring_network_into_line
from .network.control import fault as network_fault
from .network.control import is_running as gateway_is_running
from .people.person import acting_as, find_person, is_listed
from .posix import is_root, lock
from .proof.prover import proving
from .proof.strangers import try_as_stranger
from .resources import Builder
from .running import Census, live_facts, processor_seconds, restart_services
from .stamps import service_fault, service_refusal

__all__ = [
    "account_name", "acting_as", "bring_network_into_line", "census", "end_at_once", "end_runs", "file_refusals",
    "find_person", "gateway_is_running", "gateway_lines", "gather_facts", "has_processes", "is_id_taken", "is_listed",
    "is_root", "live_facts", "lock", "network_fault", "new_manager", "path_fate", "processor_seconds", "proving", "release",
    "renew_helpers", "resource_kinds", "restart_services", "revoke_leftover_access", "service_fault", "service_lines", "service_refusal",
    "show_logs", "stop_everything", "try_as_stranger",
]  # fmt: skip


def new_manager() -> systemd.Manager:
    return systemd.Manager()


def census(names: list[str]) -> Census:
    return Census(names)


def resource_kinds(builder: Builder) -> dict[str, Callable[..., Resource]]:
    manager = cast(systemd.Manager, builder.manager)
    return {
        "account": Account,
        "agent_directory": AgentDirectory,
        "apparmor_profile": Profile,
        "image": partial(Image, coming_plans=builder.coming_plans),
        "listening": partial(systemd.Listening, manager=manager),
        "no_drop_ins": partial(systemd.NoDropIns, manager=manager),
        "package": Package,
        "timer": partial(systemd.Started, manager=manager),
        "unit": partial(systemd.Unit, manager=manager),
        "volume": partial(Volume, manager=manager),
    }


def renew_helpers() -> None:
    """They come back with the new program at their next use."""
    systemd.stop(systemd.loaded_units(layout.gateway_unit("*"), layout.publisher_unit("*", "*", "service")))


def release(name: str | None) -> None:
    systemd.stop([layout.slice_unit(name) if name else layout.PARENT_SLICE])


def revoke_leftover_access(manifest: Manifest) -> list[Fact]:
    """Linux grants by mounts, which end with their sandbox."""
    return []
