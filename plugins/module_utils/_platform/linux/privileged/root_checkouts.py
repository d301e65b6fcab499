"""Root's run in a checkout of its own. It is a person's run, except that the checkout worker must not be root.

The worker gets an account that nothing else uses, and mounts in which that account owns the checkout and the worker's
state. No owner changes on the disk, and no other process sees those mounts.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from ...._broker.instances import ensure_instance
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.plan import Plan, user_policy
from ...._model.resources import ResourceSpec
from ...._state.instances import CHECKOUT_WORKER, Instance
from ...._system.linux import kernel
from ...._system.trusted_paths import open_trusted
from ...posix.privileged.accounts import find_user
from ...posix.privileged.locations import Locations
from ...posix.privileged.person import Person, become, find_person
from . import accounts, idmap


def root_as_person(agent: str) -> Person:
    """Its home is not root's own, so that none of root's files is shown, and root trusts nothing that is left there."""
    return find_person(0)._replace(home=f"{layout.data_folder(agent)}/checkouts")


class WorkerAccount:
    """Makes the worker's account, as `_broker/instances.py` makes a person's, and gives the worker its rights."""

    kinds = {"account": accounts.Account}  # noqa: RUF012

    def __init__(self, plan: Plan) -> None:
        if user_policy(plan)["git"] != "private":
            raise SandboxError("with git: shared, the agent could plant hooks that root runs. Set git: private.")
        self._number = ensure_instance(plan["name"], CHECKOUT_WORKER, 0, self).number or 0

    def free_ids(self, reserved: set[int]) -> Iterator[int]:
        return accounts.free_ids(reserved)

    def resources(self, instance: Instance, number: int) -> list[ResourceSpec]:
        name, control = layout.instance_account(number), "account.unprivileged"
        return [{"kind": "account", "name": name, "number": number, "home": "/nonexistent", "control": control}]

    def is_intact(self, instance: Instance, wanted: list[ResourceSpec]) -> bool:
        return bool(find_user(wanted[0]["name"]))

    def clear_outdated(self, instance: Instance, wanted: list[ResourceSpec]) -> list[ResourceSpec]:
        return []

    def become(self, root: Person, locations: Locations) -> None:
        """Call this in the worker's process, before any of the worker's code."""
        os.umask(0o022)
        os.makedirs(locations.home, 0o700, exist_ok=True)
        kernel.call("unshare", kernel.CLONE_NEWNS)
        kernel.set_attributes(os.open("/", os.O_PATH), recursive=True)
        mounts = {path: self._own_mount(path) for path in (locations.home, locations.root) if path}
        for path, mount in mounts.items():
            _open_way_to(path)
            kernel.attach(mount, os.open(path, os.O_PATH))
        become(root._replace(uid=self._number, gid=self._number, groups=[]))

    def _own_mount(self, path: str) -> int:
        opened = open_trusted(path)
        # Root opens paths in the checkout later, by name and with its own rights.
        if opened.links or not opened.is_root_only or os.fstat(opened.fd).st_uid != 0:
            problem = "must belong to root, in folders that only root can write"
            raise SandboxError(f"{path} {problem}. Move it, or give all of it to the runner's account.")
        mount = kernel.clone_mount(opened.fd)
        try:
            idmap.apply(mount, self._number, 0, 0, writable=True)
        except OSError:
            raise SandboxError(f"{path} cannot be idmapped. Give the checkout to the runner's account.") from None
        kernel.set_attributes(mount, add=kernel.INERT)
        return mount


def _open_way_to(path: str) -> None:
    """Cover the first folder above `path` that only root may enter with an empty one, which holds just the way."""
    for folder in reversed(Path(path).parents):
        if not folder.exists():
            break
        if not folder.stat().st_mode & stat.S_IXOTH:
            kernel.attach(kernel.new_mount("tmpfs", kernel.INERT, mode="755", size="1m"), os.open(folder, os.O_PATH))
            break
    os.makedirs(path, exist_ok=True)
