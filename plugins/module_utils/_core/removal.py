"""Undoes what the manifests record."""

from __future__ import annotations

import os
from typing import Any

from .._engine.builder import Builder
from .._engine.files import File
from .._engine.reconcile import Reconciler, Resource
from .._model import layout
from .._model.errors import SandboxError
from .._model.selection import require_plain_choice, select
from .._state.instances import instances_of, people_resources
from .._state.manifest import HostManifest, Manifest, agent_names, host_lock
from .._system.files import remove_if_empty
from .platform import Platform
from .rollout import clear_drafts, discard_plans


def known_names() -> list[str]:
    """The deployed agents, and removed ones whose data was kept."""
    folder = layout.data_folder("")
    kept = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted({*agent_names(), *(name for name in kept if not name.startswith("."))})


def _whole_folder(path: str, builder: Builder) -> Resource:
    return builder.build({"kind": "agent_directory", "path": path, "uid": 0, "gid": 0, "purge": True})


def remove_each(
    platform: Platform, purge_by_name: dict[str, bool], builder: Builder, reconciler: Reconciler
) -> list[str]:
    """One agent's failure leaves the others to go on. Returns the failures."""
    failures = []
    for name, purge in purge_by_name.items():
        try:
            _remove_agent(platform, name, purge, builder, reconciler)
        except (SandboxError, OSError) as error:
            failures.append(f"{name} could not be removed. {error}")
    return failures


def _remove_agent(platform: Platform, name: str, purge: bool, builder: Builder, reconciler: Reconciler) -> None:
    manifest = Manifest(name)
    if manifest.account_id and not reconciler.check_mode:
        manifest.switch_to(None)
        platform.stop_everything(name)
        platform.release(name)
        clear_drafts(manifest, builder)
        # Files that the agent left in shared folders must never become another agent's.
        HostManifest().retire(
            [manifest.account_id, *filter(None, (instance.number for instance in instances_of(name)))]
        )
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


def remove_shared_if_unused(platform: Platform, removed: list[str], builder: Builder, reconciler: Reconciler) -> None:
    """The state folder stays, with kept data and the retired ids."""
    host = HostManifest()
    if set(agent_names()) - set(removed) or not host.resources:
        return
    for spec in reversed(host.resources):
        if spec.get("path") != layout.STATE:
            reconciler.discard(builder.build(spec))
    if not reconciler.check_mode:
        platform.release(None)
        host.record([])
        for folder in (layout.agent_folder(""), layout.data_folder("")):
            remove_if_empty(folder)


def remove_agents(platform: Platform, only: object, purge: bool, reconciler: Reconciler) -> dict[str, Any]:
    require_plain_choice(only)
    builder = platform.new_builder()
    with host_lock(needed=not reconciler.check_mode):
        names, notices = select(only, known_names())
        try:
            if failures := remove_each(platform, dict.fromkeys(names, purge), builder, reconciler):
                raise SandboxError("\n".join(failures))
            remove_shared_if_unused(platform, names, builder, reconciler)
        finally:
            builder.manager.reload_if_outdated()
    return {"notices": notices}
