"""Removes agents, by undoing what their manifests record."""

from __future__ import annotations

import os
from typing import Any

from .._engine.files import File
from .._engine.reconcile import Reconciler
from .._model import layout
from .._model.errors import SandboxError
from .._model.resources import ResourceSpec
from .._model.selection import require_plain_choice, select
from .._state.audit import record_events
from .._state.instances import instances_of, people_resources
from .._state.manifest import HostManifest, Manifest, agent_names, host_lock
from .._system.files import remove_if_empty
from .administrator import administrator
from .editor import HostEditor
from .platform import Platform


def known_names() -> list[str]:
    """Return the deployed agents, and the removed ones whose data was kept."""
    folder = layout.data_folder("")
    kept = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted({*agent_names(), *(name for name in kept if not name.startswith("."))})


def remove_agents(platform: Platform, only: object, purge: bool, reconciler: Reconciler) -> dict[str, Any]:
    require_plain_choice(only)
    editor = HostEditor(platform, platform.new_builder(), reconciler)
    with host_lock(needed=not editor.check_mode):
        names, notices = select(only, known_names())
        try:
            if errors := remove_each(editor, dict.fromkeys(names, purge)):
                raise SandboxError("\n".join(errors))
            remove_shared_if_unused(editor, names)
        finally:
            editor.builder.manager.reload_if_outdated()
    return {"notices": notices}


def remove_each(editor: HostEditor, purge_by_name: dict[str, bool]) -> list[str]:
    """Return a message for each agent that could not be removed. One agent's error does not stop the others."""
    errors = []
    for name, purge in purge_by_name.items():
        try:
            _remove_agent(editor, name, purge)
        except (SandboxError, OSError) as error:
            errors.append(f"{name} could not be removed. {error}")
    return errors


def _remove_agent(editor: HostEditor, name: str, purge: bool) -> None:
    manifest, changes_before = Manifest(name), len(editor.reconciler.changes)
    if manifest.account_id and not editor.check_mode:
        manifest.switch_to(None)
        editor.platform.stop_everything(name)
        editor.platform.release(name)
        editor.remove_partial_files(manifest)
        # No later agent may get these ids, or it would own the files that this one left in shared folders.
        people_ids = [instance.number for instance in instances_of(name) if instance.number]
        HostManifest().retire([manifest.account_id, *people_ids])
    prepared = [spec for plan in manifest.plans for spec in plan["prepare"]]
    # The volume goes first, so that the data that is kept lies in a plain folder.
    if volume := next((spec for spec in prepared if spec["kind"] == "volume"), None):
        editor.discard({**volume, "purge": purge})
    if purge:
        editor.discard(_whole_folder(layout.data_folder(name)))
        editor.reconciler.discard(File(layout.halt_file(name), ""))
    for spec in reversed(people_resources(name)):
        if not (purge and spec["kind"] == "agent_directory"):
            editor.discard(spec)
    already_deleted = [spec for spec in prepared if purge and spec["kind"] == "agent_directory"]
    editor.discard_plans(manifest.plans, keep=already_deleted)
    editor.discard(_whole_folder(layout.agent_folder(name)))
    if not editor.check_mode and len(editor.reconciler.changes) > changes_before:
        record_events("removal", {name: {"by": administrator(), "purge": purge}})


def _whole_folder(path: str) -> ResourceSpec:
    return {"kind": "agent_directory", "path": path, "uid": 0, "gid": 0, "purge": True}


def remove_shared_if_unused(editor: HostEditor, removed: list[str]) -> None:
    """Remove what all agents share, if none is left. The state folder stays, with kept data and the retired ids."""
    host = HostManifest()
    if set(agent_names()) - set(removed) or not host.resources:
        return
    for spec in reversed(host.resources):
        if spec.get("path") != layout.STATE:
            editor.discard(spec)
    if not editor.check_mode:
        editor.platform.release(None)
        host.record([])
        for folder in (layout.agent_folder(""), layout.data_folder("")):
            remove_if_empty(folder)
