"""Shares a person's checkout and personal paths with that person's instance, by ACL entries that last for the run."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Protocol

from ...._engine.reconcile import Reconciler
from ...._model.errors import SandboxError
from ...._model.git import GitMount
from ...._model.paths import inside_any, is_in_home, is_within
from ...._model.plan import Plan, user_policy
from ...._model.resources import ResourceSpec
from ...._model.windows.calls import Checkout, RunCall, WindowsInstance
from ...._model.windows.layout import account_trustees
from ...._model.windows.paths import clean_windows_path
from ...._model.windows.specs import Grants
from ...._system.user_paths import UserPaths
from . import acl_cleanup
from .access import Access
from .callers import Person
from .hide_watcher import Target
from .share_records import record_shares, recorded_instances, revoke_shares


class PatternMatches(Protocol):
    """What the patterns of `files.hide` match in a checkout. It reads git's files, so use it only as the person."""

    to_hide: set[str]

    def refresh(self) -> None: ...


# Takes the checkout, the patterns, the matches that git tracks, and each private git directory by what it replaces.
FindMatches = Callable[[str, list[str], list[str], dict[str, str]], PatternMatches]


class Shares(NamedTuple):
    grants: Grants
    checkout: Checkout | None
    matches: PatternMatches | None  # None without a checkout or without patterns.
    personal: list[tuple[str, str]]  # Where each personal path or instruction lies in the home, and its real path.
    search_path: list[str]
    notes: list[str]

    def specs(self, instance: WindowsInstance) -> list[ResourceSpec]:
        return self.grants.specs(account_trustees(instance.account))


def plan_shares(plan: Plan, person: Person, call: RunCall, find: FindMatches) -> Shares:
    """Work out what to grant and deny. The caller chose the call's paths, so they are checked against the policy."""
    policy, checkout, grants, matches = user_policy(plan), call.get("checkout"), Grants(), None
    notes: list[str] = []
    with person.impersonated():
        paths = UserPaths(plan["name"], policy, person.home)
        personal = list(paths.personal(notes))
        taken = [name for name, _source in personal]
        instructions = [name for name in call.get("instructions", []) if not inside_any(name, taken)]
        personal += [(name, _instruction_path(paths, name)) for name in instructions]
        shown, hidden = [source for _name, source in personal], list(paths.hidden)
        for source in shown:
            grants.show(source, "read")
        if checkout:
            root = os.path.realpath(_local_path(checkout["root"]))
            paths.require_shareable(root)
            _require_not_denied(plan, root)
            shown.append(root)
            hidden += map(_local_path, checkout["hidden"])
            mounts = [GitMount(_local_path(src), _local_path(dst), write) for src, dst, write in checkout["mounts"]]
            _grant_checkout(grants, paths, root, mounts)
            if policy["patterns"]:
                tracked = [_local_path(path) for path in checkout["tracked"]]
                matches = find(root, policy["patterns"], tracked, {mount.target: mount.source for mount in mounts})
                hidden += matches.to_hide
        # The deploy has denied the other paths in the policy's own grants, but it cannot know a ~/ path.
        granted = plan["files"]["read"] + plan["files"]["write"]
        in_grants = [path for path, typed in paths.hidden.items() if is_in_home(typed) and inside_any(path, granted)]
        for path in hidden:
            if os.path.exists(path) and (path in in_grants or inside_any(path, shown)):
                _hide(grants, path, [])
        return Shares(grants, checkout, matches, personal, paths.search_path(call["search_path"]), notes)


def _local_path(path: str) -> str:
    """Refuse a caller's network or device path before anything opens it."""
    try:
        return clean_windows_path(path)
    except ValueError as error:
        raise SandboxError(f"{path} {error}.") from None


def _instruction_path(paths: UserPaths, name: str) -> str:
    if not inside_any(f"~/{name}", paths.instructions):
        raise SandboxError(f"~/{name} is not in files.instructions.")
    return _local_path(f"{paths.home}\\{name}")


def _require_not_denied(plan: Plan, root: str) -> None:
    specs = [spec for spec in plan["prepare"] if spec["kind"] == "access" and spec["path"].lower() == root.lower()]
    if any(mode in ("no changes", "read") for spec in specs for mode in spec["modes"]):
        refusal = f"{root} is read-only for {plan['name']}, and on Windows a denial beats a grant."
        raise SandboxError(f"{refusal} Start it in a folder beneath.")


def _grant_checkout(grants: Grants, paths: UserPaths, root: str, mounts: list[GitMount]) -> None:
    """Windows has no bind mounts. A mount's target is hidden instead, and variables lead git to its source."""
    grants.show(root, "write")
    for source, target, write in mounts:
        for path in (source, target):
            if not is_within(path, root):
                paths.require_shareable(path)
        grants.show(source, "write" if write else "read")
        grants.guard(source, "pin")
        if source != target:
            _hide(grants, target, [mount.source for mount in mounts])


def _hide(grants: Grants, path: str, exceptions: list[str]) -> None:
    grants.guard(path, "hide")
    exceptions = [folder for folder in exceptions if is_within(folder, path)]
    for inner, descriptor in acl_cleanup.descriptors_beneath(path):
        if acl_cleanup.defeats_inherited_denial(descriptor) and not inside_any(inner, exceptions):
            grants.mark(inner, "hide")


class ShareManager:
    """A person's runs of an agent share an account, so an entry stays until the last run that needs it has ended."""

    def __init__(self, find_matches: FindMatches) -> None:
        self.find_matches = find_matches
        # By instance: the lock on its record, and the entries of each live run. Those go by the list's id, since two
        # runs can start with equal lists, to which each then adds its own.
        self._live: dict[str, dict[int, list[ResourceSpec]]] = {}
        self._locks: dict[str, threading.Lock] = {}

    def _lock(self, instance: str) -> threading.Lock:
        return self._locks.setdefault(instance, threading.Lock())

    def _revoke_unused(self, instance: str) -> list[str]:
        return revoke_shares(instance, [spec for specs in self._live.get(instance, {}).values() for spec in specs])

    def revoke_unused(self, agent: str) -> list[str]:
        """Try again to remove what no live run needs. Return a message for each path that keeps entries."""
        failures = []
        for instance in recorded_instances(agent):
            with self._lock(instance):
                failures += self._revoke_unused(instance)
        return failures

    @contextlib.contextmanager
    def sharing(self, instance: WindowsInstance, person: Person, specs: list[ResourceSpec]) -> Iterator[list[str]]:
        """Yield a list that, once the block has ended, says what could not be revoked."""
        lock, failures = self._lock(instance.name), list[str]()
        with lock:
            if left := self._revoke_unused(instance.name):
                raise SandboxError(f"it could use what was shared with an earlier run. {' '.join(left)}")
            self._live.setdefault(instance.name, {})[id(specs)] = specs
        try:
            with lock:
                _apply(instance.name, person, specs)
            yield failures
        finally:
            with lock:
                del self._live[instance.name][id(specs)]
                failures += self._revoke_unused(instance.name)

    def hidden_paths(
        self, instance: WindowsInstance, person: Person, live: list[ResourceSpec], matches: PatternMatches | None
    ) -> Iterator[Target]:
        """Search the checkout again, and yield all that the run with the entries `live` must not open."""
        recorded = {spec["path"] for spec in live if "hide" in spec["modes"]}
        with person.impersonated():
            if matches:
                matches.refresh()
            paths = sorted(filter(os.path.exists, recorded | matches.to_hide if matches else recorded))
        for path in paths:
            yield path, partial(self._keep_hidden, instance, person, live, path, path in recorded)

    def _keep_hidden(
        self, instance: WindowsInstance, person: Person, live: list[ResourceSpec], path: str, is_recorded: bool
    ) -> None:
        grants, trustees = Grants(), account_trustees(instance.account)
        with person.impersonated():
            denial = Access(path, trustees, ["hide"])
            # A file that was moved here has brought its denial along, which must be recorded so that it is revoked.
            found = denial.observe() if is_recorded else None
            if found and set(found["entries"]) >= set(denial.desired()["entries"]):
                return
            _hide(grants, path, [])
        with self._lock(instance.name):
            specs = grants.specs(trustees)
            live.extend([spec for spec in specs if spec not in live])
            _apply(instance.name, person, specs)


def _apply(instance: str, person: Person, specs: list[ResourceSpec]) -> None:
    for spec in record_shares(instance, specs):
        # "pass" and "pin" give no access to data, so SYSTEM sets them. The rest must be the person's to give.
        acting_as = contextlib.nullcontext if set(spec["modes"]) <= {"pass", "pin"} else person.impersonated
        try:
            Reconciler(check_mode=False).ensure(Access(spec["path"], spec["trustees"], spec["modes"], acting_as))
        except PermissionError:
            raise SandboxError(f"you may not change who can use {spec['path']}, so it cannot be shared.") from None
