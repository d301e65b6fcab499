"""Windows' part of making a person's instance, and the check that an instance's confinement is still in place."""

from __future__ import annotations

import itertools
import ntpath
from collections.abc import Iterable, Iterator

from ...._broker.instances import ResourceKinds, build_resource
from ...._engine.reconcile import Reconciler
from ...._model.errors import SandboxError
from ...._model.layout import instance_account, instance_folder
from ...._model.paths import is_within
from ...._model.plan import Plan
from ...._model.resources import ResourceSpec
from ...._model.windows.calls import WindowsInstance
from ...._model.windows.launch import windows_launch
from ...._model.windows.layout import SLOTS
from ...._model.windows.specs import instance_resources
from ...._state.instances import Instance, instances_of
from ...._state.manifest import Manifest, agent_names
from .access import Access
from .accounts import LocalUser
from .firewall import Firewall
from .folders import AgentFolder, Folder
from .powershell import EngineResource

INSTANCE_KINDS: ResourceKinds = {
    "agent_directory": AgentFolder,
    "directory": Folder,
    "firewall": Firewall,
    "local_user": LocalUser,
    "loopback_exemption": lambda package: EngineResource(
        f"loopback exemption of {package}", "AgentLoopback", {"package": package}
    ),
}
# A run also compares these with the plan, and never changes them.
RUN_KINDS: ResourceKinds = {
    **INSTANCE_KINDS,
    "access": Access,
    "sandbox_file": lambda **spec: EngineResource(spec["path"], "AgentSandboxConfig", spec),
}


class InstanceMaker:
    kinds = INSTANCE_KINDS

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def free_ids(self, reserved: set[int]) -> Iterator[int]:
        return free_ids(reserved)

    def resources(self, instance: Instance, number: int) -> list[ResourceSpec]:
        folder, is_contained = ntpath.normpath(instance.folder), windows_launch(self._plan)["contained"]
        own = instance_resources(instance.agent, instance_account(number), number, folder, is_contained, False)
        return [{"kind": "directory", "path": ntpath.dirname(folder)}, *own]

    def is_intact(self, instance: Instance, wanted: list[ResourceSpec]) -> bool:
        """Compare only the record. What has drifted on the host makes confinement_drift() refuse the run."""
        return instance.resources == wanted

    def clear_outdated(self, instance: Instance, wanted: list[ResourceSpec]) -> list[ResourceSpec]:
        for spec in instance.resources:
            if spec not in wanted:
                Reconciler(check_mode=False).discard(build_resource(self.kinds, spec))
        return []


def slots_in_use() -> set[int]:
    services = [Manifest(name).account_id for name in agent_names()]
    people = [instance.number for name in agent_names() for instance in instances_of(name)]
    return {number % SLOTS for number in (*services, *people) if number}


def free_ids(reserved: set[int]) -> Iterator[int]:
    """Yield numbers that were never used, and whose ports are free."""
    slots = slots_in_use()
    for number in itertools.count(1):
        if len(slots) == SLOTS:
            raise SandboxError(f"This host has ports for {SLOTS} agents and people, and none is free. Remove an agent.")
        if number not in reserved and number % SLOTS not in slots:
            slots.add(number % SLOTS)
            yield number


def service_instance(plan: Plan) -> WindowsInstance:
    name, launch = plan["name"], windows_launch(plan)
    return WindowsInstance(name, launch["account"], launch["id"], ntpath.normpath(instance_folder(name)), [])


def launchable(instance: Instance) -> WindowsInstance:
    """Return what the launcher needs of a person's instance, once ensure_instance() has made it."""
    if not instance.number:
        raise AssertionError("The instance has no account yet.")
    account, folder = instance_account(instance.number), ntpath.normpath(instance.folder)
    return WindowsInstance(instance.name, account, instance.number, folder, instance.resources)


def confinement_drift(plan: Plan, instance: WindowsInstance) -> str | None:
    """Say how the host differs from what confines this instance. Only a proof checks the code, which is slow."""

    def confines_it(spec: ResourceSpec) -> bool:
        if spec["kind"] == "agent_directory":
            return is_within(spec["path"], instance.folder)
        if spec["kind"] == "local_user":
            return spec["name"] == instance.account
        if spec["kind"] == "firewall":
            return spec["account"] == instance.account
        return spec["kind"] == "access"

    return first_drift(filter(confines_it, plan["prepare"] + instance.resources))


def first_drift(specs: Iterable[ResourceSpec]) -> str | None:
    return next(filter(None, (build_resource(RUN_KINDS, spec).drift() for spec in specs)), None)
