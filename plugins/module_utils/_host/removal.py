"""Undoes what the manifests record."""

from __future__ import annotations

import os

from .._engine import systemd
from .._engine.data import AgentDirectory
from .._engine.files import File, remove_if_empty
from .._engine.reconcile import Reconciler
from . import layout
from .manifest import HostManifest, Manifest, agent_names
from .people.records import instances_of, people_resources
from .resources import Builder
from .rollout import discard_plans
from .running import stop_everything


def known_names() -> list[str]:
    """The deployed agents, and removed ones whose data was kept."""
    folder = layout.data_folder("")
    kept = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted({*agent_names(), *(name for name in kept if not name.startswith("."))})


def remove_agent(name: str, purge: bool, builder: Builder, reconciler: Reconciler) -> None:
    manifest = Manifest(name)
    if manifest.account_id and not reconciler.check_mode:
        manifest.switch_to(None)
        stop_everything(name)
        systemd.stop([layout.slice_unit(name)])
        # Files that the agent left in shared folders must never become another agent's.
        HostManifest().retire([manifest.account_id, *filter(None, (instance.number for instance in instances_of(name)))])
    # First, so that what is kept lies in a plain folder.
    for spec in [spec for plan in manifest.plans for spec in plan["prepare"] if spec["kind"] == "volume"][:1]:
        reconciler.discard(builder.build({**spec, "purge": purge}))
    if purge:
        reconciler.discard(AgentDirectory(layout.data_folder(name), 0, 0, purge=True))
        reconciler.discard(File(layout.halt_file(name), ""))
    keep = [spec for plan in manifest.plans for spec in plan["prepare"] if purge and spec["kind"] == "agent_directory"]
    for spec in reversed(people_resources(name)):
        if not (purge and spec["kind"] == "agent_directory"):
            reconciler.discard(builder.build(spec))
    discard_plans(manifest.plans, keep, builder, reconciler)
    reconciler.discard(AgentDirectory(layout.agent_folder(name), 0, 0, purge=True))


def remove_shared_if_unused(removed: list[str], builder: Builder, reconciler: Reconciler) -> None:
    """The state folder stays, with kept data and the retired ids."""
    host = HostManifest()
    if set(agent_names()) - set(removed) or not host.resources:
        return
    for spec in reversed(host.resources):
        if spec.get("path") != layout.STATE:
            reconciler.discard(builder.build(spec))
    if not reconciler.check_mode:
        systemd.stop([layout.PARENT_SLICE])
        host.record([])
        for folder in (layout.agent_folder(""), layout.data_folder("")):
            remove_if_empty(folder)
