"""What a person's instance has on Linux: an account, a home, a network and an AppArmor profile of its own."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator

from ...._broker.instances import build_resource
from ...._broker.validation import normalized
from ...._engine.agent_folders import AgentDirectory
from ...._engine.reconcile import Reconciler
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.launch import LinuxLaunch
from ...._model.linux import apparmor
from ...._model.mounts import MountSpec
from ...._model.paths import folders_above
from ...._model.plan import Plan, UserPolicy, linux_launch
from ...._model.resources import ResourceSpec
from ...._state.instances import Instance
from ...posix.privileged.accounts import find_user
from ...posix.privileged.locations import Locations
from . import accounts
from .apparmor import Profile
from .home import home_rules, home_variable, is_agents_own
from .running import ProcessSnapshot

# Each change of a person's links makes a new profile, and the old ones stay loaded while the person has runs.
MOST_PROFILES = 32
KINDS = {"account": accounts.Account, "agent_directory": AgentDirectory, "apparmor_profile": Profile}


class LinuxInstanceMaker:
    """Provides what `_broker/instances.py` asks of a platform."""

    kinds = KINDS

    def __init__(self, plan: Plan, policy: UserPolicy, locations: Locations) -> None:
        self._launch, self._locations = linux_launch(plan), locations
        self._rules = _profile_rules(plan, policy, locations) if self._launch["profile"] else None

    def free_ids(self, reserved: set[int]) -> Iterator[int]:
        return accounts.free_ids(reserved)

    def resources(self, instance: Instance, number: int) -> list[ResourceSpec]:
        home, name = f"{instance.folder}/home", layout.instance_account(number)
        specs: list[ResourceSpec] = [
            {"kind": "account", "name": name, "number": number, "home": home, "control": "account.unprivileged"}
        ]
        for path in (home, f"{instance.folder}/data"):
            specs.append(
                {"kind": "agent_directory", "path": path, "uid": number, "gid": number, "control": "files.private"}
            )
        if self._rules:
            name = _profile_name(instance, self._rules)
            content = apparmor.profile_text(name, self._rules)
            specs.append({"kind": "apparmor_profile", "name": name, "content": content, "control": "apparmor.profile"})
        return specs

    def is_intact(self, instance: Instance, wanted: list[ResourceSpec]) -> bool:
        """Inspecting the account would be slow. The launcher checks it through the kernel, and a deploy repairs it."""
        account, *others = wanted
        return bool(find_user(account["name"])) and not any(build_resource(KINDS, spec).drift() for spec in others)

    def clear_outdated(self, instance: Instance, wanted: list[ResourceSpec]) -> list[ResourceSpec]:
        outdated = [spec for spec in instance.resources if spec not in wanted]
        # A process whose profile is unloaded runs on unconfined.
        if outdated and any(run.instance == instance.name for run in ProcessSnapshot([]).runs(instance.agent)):
            if len(outdated) >= MOST_PROFILES and any(spec not in instance.resources for spec in wanted):
                problem = f"your runs of it have used {MOST_PROFILES} AppArmor profiles."
                raise SandboxError(f"{problem} End them all, and try again.")
            return outdated
        for spec in outdated:
            if spec["kind"] == "apparmor_profile":
                Reconciler(check_mode=False).discard(build_resource(KINDS, spec))
        return []

    def launch_for(self, instance: Instance, persons_home: str) -> LinuxLaunch:
        """Return the plan's launch spec with the instance's account, folders, network and profile."""
        launch, number = self._launch, instance.number or 0
        home = home_variable(launch["view"], self._locations, normalized(persons_home))
        account, account_files = layout.instance_account(number), layout.account_files(instance.agent, number, home)
        profile = _profile_name(instance, self._rules) if self._rules else None
        own_settings = {
            "User": account,
            "Group": account,
            "NetworkNamespacePath": layout.network_namespace(instance.name),
            "AppArmorProfile": profile or "",
        }

        def own_mount(mount: MountSpec) -> MountSpec:
            path = mount["path"]
            folder, name = os.path.split(path)
            if path in (layout.INSIDE_HOME, layout.INSIDE_DATA):
                return {**mount, "source": f"{instance.folder}/{name}"}
            if mount["kind"] == "own" and folder == "/etc" and name in account_files:
                return {"kind": "text", "path": path, "content": account_files[name]}
            # What was opened to the agent's own account is opened to this one.
            return {**mount, "granted_to": launch["id"]} if mount["kind"] == "grant" else mount

        return {
            **launch,
            "instance": instance.name,
            "account": account,
            "id": number,
            "profile": profile,
            "needs": layout.network_needs(instance.name),
            "settings": [(key, own_settings.get(key, value)) for key, value in launch["settings"]],
            "view": list(map(own_mount, launch["view"])),
            "directory": home if launch["directory"] == layout.INSIDE_HOME else launch["directory"],
            "environment": {**launch["environment"], "HOME": home},
        }


def _profile_rules(plan: Plan, policy: UserPolicy, locations: Locations) -> list[str]:
    """Return the agent's AppArmor rules, followed by those for this person's paths."""
    listed = policy["personal"] + policy.get("instructions", [])
    personal = [f"{locations.home.rstrip('/')}/{typed[2:]}" for typed in listed]
    writable = [*locations.workspaces, layout.INSIDE_GIT]
    mounts = linux_launch(plan)["view"]
    rules = apparmor.rules_of(plan) + home_rules(mounts, locations)
    rules += [f'"{apparmor.escape(folder)}/" r' for folder in folders_above(personal + writable)]
    rules += [apparmor.tree_rule(path, write=False) for path in (*personal, layout.GIT_CONFIG)]
    rules += [apparmor.tree_rule(path, write=True) for path in writable]
    for path in locations.hidden:
        if path not in plan["files"]["hide"] and not is_agents_own(path, mounts, locations):
            rules += apparmor.hiding_rules(path, mask_is_agents=False)
    return rules


def _profile_name(instance: Instance, rules: list[str]) -> str:
    """Name it by its content, so that a new one can be loaded while runs use the old one."""
    digest = hashlib.sha256(apparmor.profile_text("", rules).encode()).hexdigest()
    return f"agent-sandbox.{instance.name}.{digest[:12]}"
