"""Makes a person's instance of an agent at their first run: an account, a home and whatever else the platform needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Protocol

from .._engine.reconcile import Reconciler, Resource
from .._model.resources import ResourceSpec
from .._state.instances import Instance, reserved_ids
from .._state.manifest import Manifest, agent_names, host_lock

ResourceKinds = Mapping[str, Callable[..., Resource]]


class InstanceMaker(Protocol):
    """A platform's part of making an instance."""

    @property
    def kinds(self) -> ResourceKinds:
        """The class for each kind of resource that an instance can have. No run makes root build any other."""

    def free_ids(self, reserved: set[int]) -> Iterator[int]: ...

    def resources(self, instance: Instance, number: int) -> list[ResourceSpec]:
        """Return what the instance needs, in the order in which it is made."""

    def is_intact(self, instance: Instance, wanted: list[ResourceSpec]) -> bool:
        """Return False if the instance must be made again, although all of `wanted` is on record. Every run asks."""

    def clear_outdated(self, instance: Instance, wanted: list[ResourceSpec]) -> list[ResourceSpec]:
        """Remove the recorded resources that are no longer wanted, and return those that have to stay for now."""


def ensure_instance(agent: str, person: str, uid: int, maker: InstanceMaker, is_locked: bool = False) -> Instance:
    """Take the host's lock only if something must be made. A proof holds it already, and passes `is_locked`."""
    instance = Instance.of(agent, person, uid)
    if instance.number and not instance.pending:
        wanted = maker.resources(instance, instance.number)
        if all(spec in instance.resources for spec in wanted) and maker.is_intact(instance, wanted):
            return instance
    with host_lock(needed=not is_locked):
        # While this waited, the agent may have been removed, or another run may have made the instance.
        Manifest.of_deployed(agent)
        instance = Instance.of(agent, person, uid)
        if not instance.number:
            instance.number = next(maker.free_ids(reserved_ids([Manifest(name) for name in agent_names()])))
        wanted = maker.resources(instance, instance.number)
        instance.resources = wanted + maker.clear_outdated(instance, wanted)
        # Recorded first, so that a deploy can repair or remove whatever is left half made.
        instance.pending = True
        instance.save()
        for spec in wanted:
            Reconciler(check_mode=False).ensure(build_resource(maker.kinds, spec))
        instance.pending = False
        instance.save()
    return instance


def build_resource(kinds: ResourceKinds, spec: ResourceSpec) -> Resource:
    return kinds[spec["kind"]](**{key: value for key, value in spec.items() if key not in ("kind", "control")})
