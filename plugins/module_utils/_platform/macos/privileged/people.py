"""A person's instance of an agent on a Mac, and what the person lends it for one run."""

from __future__ import annotations

import contextlib
import os
import pwd
from collections.abc import Callable
from contextlib import AbstractContextManager

from ...._broker.worker_messages import Opening
from ...._engine.reconcile import Reconciler
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.git import RUN_FOLDER_PREFIX
from ...._model.macos import layout as names
from ...._model.macos.acl import RIGHTS, Access
from ...._model.macos.forbidden import danger
from ...._model.macos.seatbelt import Rule
from ...._model.paths import is_within
from ...._model.plan import Plan
from ...._model.printable import listing
from ...._model.resources import ResourceSpec
from ...._state.instances import Instance, reserved_ids
from ...._state.manifest import Manifest, agent_names
from ...._system.macos.libsystem import spelled_as_stored
from ...posix.accounts import find_user
from ...posix.privileged.locations import Locations
from ...posix.privileged.person import Person
from .. import accounts, launchd
from ..resources import new_builder
from . import acl
from .folders import hand_over, put_link, put_text
from .git_wrapper import wrapper_text
from .hide_rules import pattern_rules
from .launch import Furnishing, Identity


def _identity(instance: Instance) -> Identity:
    return Identity(instance.name, layout.instance_account(instance.number or 0), instance.number or 0, instance.folder)


def _resources(instance: Instance) -> list[ResourceSpec]:
    return names.instance_resources(*_identity(instance))


def _is_whole(instance: Instance) -> bool:
    """Quick, since every run asks. A deploy mends the rest."""
    is_made = instance.number and instance.resources == _resources(instance) and find_user(_identity(instance).account)
    return bool(is_made and launchd.is_loaded(names.gateway_label(instance.name)))


def provide(plan: Plan, person: Person, lock: Callable[[], AbstractContextManager[object]]) -> Identity:
    """Makes the instance at its first use, and takes the lock only then."""
    if not _is_whole(instance := Instance.of(plan["name"], person.name, person.uid)):
        with lock():
            Manifest.of_deployed(plan["name"])  # It may have been removed meanwhile.
            instance = Instance.of(plan["name"], person.name, person.uid)
            instance.number = instance.number or next(
                accounts.free_ids(reserved_ids([Manifest(name) for name in agent_names()]))
            )
            instance.resources = _resources(instance)
            instance.save()
            for spec in instance.resources:
                Reconciler(check_mode=False).ensure(new_builder().build(spec))
    return _identity(instance)


class Loan:
    """What a steward reports, as rules and ACL entries. Every path is opened with the person's rights, never root's."""

    def __init__(
        self, furnishing: Furnishing, person: Person, places: Locations, opening: Opening, patterns: list[str]
    ) -> None:
        self._furnishing, self._person, self._places, self._opening = furnishing, person, places, opening
        self._patterns = patterns
        self._written: list[str] = []
        self._tops: list[tuple[str, bool]] = []
        self.visible: list[str] = []

    def lend(self) -> None:
        furnishing, places = self._furnishing, self._places
        for name, source in places.personal:
            furnishing.rules += [self._show(source, write=False), ("notice", f"{places.home}/{name}")]
            put_link(furnishing.home, name, source, furnishing.identity.number)
        if places.root:
            furnishing.rules += self._checkout_rules(places.root)
            furnishing.rules += [("notice", places.alias)] if places.alias else []
            furnishing.directory = places.directory
        furnishing.rules += [("hide", self._spelled(path)) for path in places.hidden]
        furnishing.git_settings += self._opening.git_config
        furnishing.variables["PATH"] = path = ":".join(self._opening.search_path)
        if git_dirs := self._opening.git_dirs:
            put_text(
                furnishing.sandbox.folder,
                "bin/git",
                wrapper_text({self._spelled(tree): own for tree, own in git_dirs.items()}),
                0,
                0o755,
            )
            furnishing.variables["PATH"] = f"{furnishing.sandbox.folder}/bin:{path}"
            # Git would look into each one's real .git, and fail.
            furnishing.git_settings += [("diff.ignoreSubmodules", "all")] * (len(git_dirs) > 1)

    def _spelled(self, path: str) -> str:
        with self._person.impersonated(), contextlib.suppress(OSError):
            return spelled_as_stored(path)
        return path

    def _checkout_rules(self, root: str) -> list[Rule]:
        """Nothing can be mounted over .git, so the real one is hidden, and what git needs of it is shown again."""
        mounts, rules = self._opening.mounts, [self._show(root, write=True)]
        hidden = [*(target for source, target, _write in mounts if source != target), *self._opening.hidden]
        shown_again = []
        for source, _target, write in mounts:
            if is_within(source, root) and not any(is_within(source, path) for path in hidden):
                rules.append(("protect", self._spelled(source)))
            else:
                shown_again.append(self._show(source, write))
        repositories, tracked = (
            list(map(self._spelled, paths)) for paths in (self._opening.repositories, self._opening.tracked)
        )
        rules += pattern_rules(self._spelled(root), self._patterns, repositories, tracked)
        # Today's matches are named too: that covers what links lead to, and keeps the folders above them in place.
        return [*rules, *(("hide", self._spelled(path)) for path in hidden), *shown_again]

    def _show(self, path: str, write: bool) -> Rule:
        path, mode = self._spelled(path), "write" if write else "read"
        if fault := danger(path, mode):
            raise SandboxError(f"{path} {fault}.")
        if not any(is_within(path, top) and (is_written or not write) for top, is_written in self._tops):
            self._open_to_agent(path, mode)
            self._tops.append((path, write))
        self.visible.append(path)
        return mode, path

    def _open_to_agent(self, path: str, mode: str) -> None:
        person, identity, agent = self._person, self._furnishing.identity, self._furnishing.plan["name"]
        with person.impersonated():
            wanted = [(folder, "pass") for folder, owner in acl.closed_above(path) if owner == person.uid]
            wanted += [(path, mode)] * (mode == "write" or not acl.is_open_to_all(os.lstat(path)))
        for place, level in wanted:
            access = Access(place, level, identity.account, pwd.getpwuid(person.uid).pw_name)
            # A run's own git directory goes with the run.
            if f"/{RUN_FOLDER_PREFIX}" not in place:
                acl.Given(agent).note(access)
            acl.give(access)
        self._written += [path] * (mode == "write")
        if not acl.may_use(path, mode == "write", self._furnishing.groups):
            entry = f"group:{layout.account_name(agent)} allow {RIGHTS[mode]}"
            raise SandboxError(
                f"{path}, or a folder above it, is not yours and is closed to the agent. Its owner can run: chmod +a '{entry}' PATH"
            )

    def hand_back(self) -> list[str]:
        """Once nothing of the run is left. Returns what to tell the person."""
        identity, person = self._furnishing.identity, self._person
        failed = [name for path in self._written for name in hand_over(path, [identity.number], person.uid, person.gid)]
        return (
            [f"These still belong to {identity.account}, though you may change them: {listing(failed)}"]
            if failed
            else []
        )
