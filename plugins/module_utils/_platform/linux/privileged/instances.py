"""Gives a person's instance of an agent an account, a home, a network and a profile of its own, at first use."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import AbstractContextManager

from ...._engine.reconcile import Reconciler
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.launch import LinuxLaunch
from ...._model.linux import apparmor
from ...._model.mounts import MountSpec
from ...._model.plan import Plan
from ...._model.resources import ResourceSpec
from ...._state.instances import Instance, reserved_ids
from ...._state.manifest import Manifest, agent_names
from ...posix import accounts
from ...posix.privileged.locations import Locations
from ...posix.privileged.person import Person
from ..resources.builder import new_builder
from .running import ProcessSnapshot

# Each change of a person's links makes a new profile, and the old ones stay loaded while the person has runs.
MOST_PROFILES = 32


def provide(
    plan: Plan, person: Person, places: Locations, lock: Callable[[], AbstractContextManager[object]]
) -> LinuxLaunch:
    """The plan's launch spec, made over for this person. Takes the lock only if something must be made."""
    instance = Instance.of(plan["name"], person.name, person.uid)
    if not instance.number or not _is_whole(instance, _resources(plan, instance, places)):
        with lock():
            Manifest.of_deployed(plan["name"])  # It may have been removed meanwhile.
            instance = Instance.of(plan["name"], person.name, person.uid)
            instance.number = instance.number or next(
                accounts.free_ids(reserved_ids([Manifest(name) for name in agent_names()]))
            )
            _make(instance, _resources(plan, instance, places))
    return _launch(plan["launch"], instance, _profile(plan, instance, places))


def _resources(plan: Plan, instance: Instance, places: Locations) -> list[ResourceSpec]:
    number = instance.number or 0
    home, data = f"{instance.folder}/home", f"{instance.folder}/data"
    profile = _profile(plan, instance, places)
    return [
        {
            "kind": "account",
            "name": layout.instance_account(number),
            "number": number,
            "home": home,
            "control": "account.unprivileged",
        },
        *(
            {"kind": "agent_directory", "path": path, "uid": number, "gid": number, "control": "files.private"}
            for path in (home, data)
        ),
        *([profile] if profile else []),
    ]


def _is_whole(instance: Instance, specs: list[ResourceSpec]) -> bool:
    """Quick, since every run asks. The launcher checks the account from the kernel, and a deploy mends it."""
    is_recorded = all(spec in instance.resources for spec in specs)
    others = [spec for spec in specs if spec["kind"] != "account"]
    return is_recorded and accounts.find_user(specs[0]["name"]) is not None and not new_builder().drifted(others)


def _make(instance: Instance, specs: list[ResourceSpec]) -> None:
    """The record comes before what it records."""
    builder, reconciler = new_builder(), Reconciler(check_mode=False)
    outdated = [spec for spec in instance.resources if spec not in specs]
    is_new = any(spec not in instance.resources for spec in specs)
    if is_new and len(outdated) >= MOST_PROFILES and _has_runs(instance):
        raise SandboxError(f"your runs of it have used {MOST_PROFILES} AppArmor profiles. End them all, and try again.")
    instance.resources = specs + outdated
    instance.save()
    for spec in specs:
        reconciler.ensure(builder.build(spec))
    # A process whose profile is unloaded runs on unconfined.
    if outdated and not _has_runs(instance):
        for spec in outdated:
            if spec["kind"] == "apparmor_profile":
                reconciler.discard(builder.build(spec))
        instance.resources = specs
        instance.save()


def _has_runs(instance: Instance) -> bool:
    return any(run.instance == instance.name for run in ProcessSnapshot([]).runs(instance.agent))


def _profile(plan: Plan, instance: Instance, places: Locations) -> ResourceSpec | None:
    """The agent's profile, with this person's paths added."""
    base = next((spec for spec in plan["prepare"] if spec["kind"] == "apparmor_profile"), None)
    if not base:
        return None
    personal = [f"{places.home.rstrip('/')}/{typed[2:]}" for typed in plan["people"]["personal"]]
    written = [*places.workspaces, layout.INSIDE_GIT]
    rules = [f'"{apparmor.escape(folder)}/" r' for folder in apparmor.folders_above(personal + written)]
    for paths, modes in (([*personal, layout.GIT_CONFIG], "rkmix"), (written, "rwlkmix")):
        rules += [f'"{apparmor.escape(path)}{{,/,/**}}" {modes}' for path in paths]
    for path in places.hidden:
        if path not in plan["files"]["hide"]:
            rules += apparmor.hiding_rules(path, cover_is_agents=False)
    body = base["content"].rstrip().removesuffix("}") + "".join(f"  {rule},\n" for rule in rules) + "}\n"
    name = f"agent-sandbox.{instance.name}.{hashlib.sha256(body.encode()).hexdigest()[:12]}"
    return {**base, "name": name, "content": body.replace(f"profile {base['name']} ", f"profile {name} ", 1)}


def _launch(launch: LinuxLaunch, instance: Instance, profile: ResourceSpec | None) -> LinuxLaunch:
    number, account = instance.number or 0, layout.instance_account(instance.number or 0)
    own = {"User": account, "Group": account, "NetworkNamespacePath": layout.network_namespace(instance.name)}
    own["AppArmorProfile"] = profile["name"] if profile else ""
    generated = layout.account_files(instance.agent, number)

    def made_over(entry: MountSpec) -> MountSpec:
        path = entry["path"]
        if path in (layout.INSIDE_HOME, layout.INSIDE_DATA):
            return {**entry, "source": f"{instance.folder}/{os.path.basename(path)}"}
        if entry["kind"] == "own" and os.path.dirname(path) == "/etc" and os.path.basename(path) in generated:
            return {"kind": "text", "path": path, "content": generated[os.path.basename(path)]}
        # What was opened to the agent's own account is opened to this one.
        return {**entry, "granted_to": launch["id"]} if entry["kind"] == "grant" else entry

    return {
        **launch,
        "instance": instance.name,
        "account": account,
        "id": number,
        "profile": profile and profile["name"],
        "needs": layout.network_needs(instance.name),
        "settings": [(key, own.get(key, value)) for key, value in launch["settings"]],
        "view": list(map(made_over, launch["view"])),
    }
