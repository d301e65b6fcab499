"""Who is calling the helper, and the account that each person's runs have."""

from __future__ import annotations

import contextlib
import hashlib
import ntpath
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from ...._engine.reconcile import Reconciler
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.plan import Plan
from ...._model.windows import layout as names
from ...._model.windows.specs import instance_resources
from ...._state.instances import Instance
from ...._state.manifest import Manifest, agent_names, host_lock
from ...._system.windows import security
from ...._system.windows.tokens import Token
from ..resources import new_builder
from .accounts import free_numbers


class Person(NamedTuple):
    name: str
    # From the SID, which would make every path in the instance's home long.
    uid: int
    # The person's own first, then those of the groups that they had when they signed in.
    sids: list[str]
    home: str
    token: Token | None = None

    def is_listed(self, users: list[str]) -> bool:
        return any(
            security.sid_of(entry.removeprefix("%")) in (self.sids[1:] if entry.startswith("%") else self.sids[:1])
            for entry in users
        )

    def impersonated(self) -> AbstractContextManager[None]:
        return self.token.impersonated() if self.token else contextlib.nullcontext()


def person_of(token: Token) -> Person:
    sids = [token.user(), *token.groups(enabled_only=False)]
    if {security.sid_of(name) for name in (names.GATEWAY_ACCOUNT, *map(names.group, agent_names()))} & set(sids):
        raise SandboxError("An agent's own account may not start or look at agents.", "not-authorised")
    return Person(
        security.name_of(sids[0]), int(hashlib.sha256(sids[0].encode()).hexdigest()[:10], 16), sids, token.home(), token
    )


class WindowsInstance(NamedTuple):
    """An instance, as the launcher needs it."""

    name: str
    account: str
    number: int
    folder: str
    resources: list[dict[str, Any]]


def service_instance(plan: Plan) -> WindowsInstance:
    name, launch = plan["name"], plan["launch"]
    return WindowsInstance(name, launch["account"], launch["id"], ntpath.normpath(layout.instance_folder(name)), [])


def person_instance(plan: Plan, person: str, uid: int, is_locked: bool = False) -> WindowsInstance:
    """Makes the account at a person's first run."""
    instance = Instance.of(plan["name"], person, uid)
    if not instance.number or instance.resources != _resources(plan, instance, instance.number):
        with host_lock(needed=not is_locked):
            # It may have been removed while this waited.
            Manifest.of_deployed(plan["name"])
            instance = Instance.of(plan["name"], person, uid)
            instance.number = instance.number or next(free_numbers())
            builder, reconciler, wanted = (
                new_builder(),
                Reconciler(check_mode=False),
                _resources(plan, instance, instance.number),
            )
            for spec in instance.resources:
                if spec not in wanted:
                    reconciler.discard(builder.build(spec))
            # Recorded before it is made. What is left half made fails the next launch's checks, and a deploy mends it.
            instance.resources = wanted
            instance.save()
            for spec in wanted:
                reconciler.ensure(builder.build(spec))
    return WindowsInstance(
        instance.name,
        layout.instance_account(instance.number),
        instance.number,
        ntpath.normpath(instance.folder),
        instance.resources,
    )


def _resources(plan: Plan, instance: Instance, number: int) -> list[dict[str, Any]]:
    folder, account = ntpath.normpath(instance.folder), layout.instance_account(number)
    own = instance_resources(plan["name"], account, number, folder, plan["launch"]["contained"], is_service=False)
    return [{"kind": "directory", "path": ntpath.dirname(folder)}, *own]
