"""Undoes what the manifests record."""

from __future__ import annotations

import os
from typing import Any

from .._engine.errors import SandboxError
from .._engine.files import File, remove_if_empty
from .._engine.reconcile import Reconciler, Resource
from . import layout
from .manifest import HostManifest, Manifest, agent_names, host_lock
from .people.records import instances_of, people_resources
from .platforms import mechanism
from .resources import Builder
from .rollout import clear_drafts, discard_plans
from .selection import require_plain_choice, select


def known_names() -> list[str]:
    """The deployed agents, and removed ones whose data was kept."""
    folder = layout.data_folder("")
    kept = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted({*agent_names(), *(name for name in kept if not name.startswith("."))})


def _whole_folder(path: str, builder: Builder) -> Resource:
    return builder.build({"kind": "agent_directory", "path": path, "uid": 0, "gid": 0, "purge": True})


def remove_each(purge_by_name: dict[str, bool], builder: Builder, reconciler: Reconciler) -> list[str]:
    """One agent's failure leaves the others to go on. Returns the failures."""
    failures = []
    for name, purge in purge_by_name.items():
        try:
            _remove_agent(name, purge, builder, reconciler)
        except (SandboxError, OSError) as error:
            failures.append(f"{name} could not be removed. {error}")
    return failures


def _remove_agent(name: str, purge: bool, builder: Builder, reconciler: Reconciler) -> None:
    manifest = Manifest(name)
    if manifest.account_id and not reconciler.check_mode:
        manifest.switch_to(None)
        mechanism().stop_everything(name)
        mechanism().release(name)
        clear_drafts(manifest, builder)
        # Files that the agent left in shared folders must never become another agent's.
        HostManifest().retire([manifest.account_id, *filter(None, (instance.number for instance in instances_of(name)))])
    # First, so that what is kept lies in a plain folder.
    for spec in [spec for plan in manifest.plans for spec in plan["prepare"] if spec["kind"] == "volume"][:1]:
        reconciler.discard(builder.build({**spec, "purge": purge}))
    if purge:
        reconciler.discard(_whole_folder(layout.data_folder(name), builder))
        reconciler.discard(File(layout.halt_file(name), ""))
    keep = [spec for plan in manifest.plans for spec in plan["prepare"] if purge and spec["kind"] == "agent_directory"]
    for spec in reversed(people_resources(name)):
        if not (purge and spec["kind"] == "agent_directory"):
            reconciler.discard(builder.build(spec))
    discard_plans(manifest.plans, keep, builder, reconciler)
    reconciler.discard(_whole_folder(layout.agent_folder(name), builder))


def remove_shared_if_unused(removed: list[str], builder: Builder, reconciler: Reconciler) -> None:
    """The state folder stays, with kept data and the retired ids."""
    host = HostManifest()
    if set(agent_names()) - set(removed) or not host.resources:
        return
    for spec in reversed(host.resources):
        if spec.get("path") != layout.STATE:
            reconciler.discard(builder.build(spec))
    if not reconciler.check_mode:
        mechanism().release(None)
        host.record([])
        for folder in (layout.agent_folder(""), layout.data_folder("")):
            remove_if_empty(folder)


def remove_agents(only: object, purge: bool, reconciler: Reconciler) -> dict[str, Any]:
    require_plain_choice(only)
    builder = Builder()
    with host_lock(needed=not reconciler.check_mode):
        names, notices = select(only, known_names())
        try:
            if failures := remove_each(dict.fromkeys(names, purge), builder, reconciler):
                raise SandboxError("\n".join(failures))
            remove_shared_if_unused(names, builder, reconciler)
        finally:
            builder.manager.reload_if_outdated()
    return {"notices": notices}
