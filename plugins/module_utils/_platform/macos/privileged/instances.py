"""What a person's instance has on a Mac: an account, a home and a gateway job of its own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...._model import layout
from ...._model.macos.launch import mac_launch
from ...._model.macos.layout import gateway_label, instance_resources
from ...._model.plan import Plan
from ...._model.resources import ResourceSpec
from ...._state.instances import Instance
from ...posix.privileged.accounts import find_user
from . import accounts, launchd
from .folders import AgentDirectory, GroupFolder

KINDS = {
    "account": accounts.Account,
    "agent_directory": AgentDirectory,
    "gate": GroupFolder,
    "launchd_job": launchd.Job,
}


class Identity(NamedTuple):
    """An instance of an agent: the service's, or a person's."""

    instance: str
    account: str
    number: int
    folder: str

    @classmethod
    def of_service(cls, plan: Plan) -> Identity:
        name, launch = plan["name"], mac_launch(plan)
        return cls(name, launch["account"], launch["id"], layout.instance_folder(name))

    @classmethod
    def of_person(cls, instance: Instance) -> Identity:
        number = instance.number or 0
        return cls(instance.name, layout.instance_account(number), number, instance.folder)


class MacInstanceMaker:
    """Provides what `_broker/instances.py` asks of a platform."""

    kinds = KINDS

    def free_ids(self, reserved: set[int]) -> Iterator[int]:
        return accounts.free_ids(reserved)

    def resources(self, instance: Instance, number: int) -> list[ResourceSpec]:
        return instance_resources(*Identity.of_person(instance))

    def is_intact(self, instance: Instance, wanted: list[ResourceSpec]) -> bool:
        """Inspecting everything would be slow. A deploy repairs the rest."""
        has_account = find_user(Identity.of_person(instance).account) is not None
        return has_account and launchd.is_loaded(gateway_label(instance.name))

    def clear_outdated(self, instance: Instance, wanted: list[ResourceSpec]) -> list[ResourceSpec]:
        """A resource keeps its name or path for good, so the wanted one replaces the outdated one."""
        return []
