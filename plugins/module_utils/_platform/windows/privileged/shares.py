"""Lends a person's checkout and personal paths to that person's instance, for as long as a run lasts."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from ...._engine.reconcile import Reconciler
from ...._model.errors import SandboxError
from ...._model.paths import inside_any, is_within
from ...._model.plan import Plan
from ...._model.resources import ResourceSpec
from ...._model.windows import layout
from ...._model.windows.paths import clean_windows_path
from ...._model.windows.specs import Grants
from ...._state.state_file import read_record, write_record
from ...._system.user_paths import UserPaths
from ..new_matches import Matches
from . import acl_cleanup
from .access import Access
from .hide_watcher import Target
from .people import Person, WindowsInstance
from .share_records import lent_instances, record_path, take_back

Checkout = dict[str, Any]


class Shares(NamedTuple):
    specs: list[ResourceSpec]
    # Where each personal path lies in the home, and the real path.
    personal: list[tuple[str, str]]
    search_path: list[str]
    notes: list[str]
    # None without a checkout or without patterns.
    matches: Matches | None


def plan_shares(
    plan: Plan, person: Person, instance: WindowsInstance, checkout: Checkout | None, own_path: str
) -> Shares:
    """The person's own process has opened the checkout. What the policy says about it is checked again here."""
    terms, grants, notes = plan["people"], Grants(), list[str]()
    matches = None
    with person.impersonated():
        places = UserPaths(plan["name"], terms, person.home)
        personal = list(places.personal(notes))
        shown, hidden = [source for _name, source in personal], list(places.hidden)
        for source in shown:
            grants.show(source, "read")
        if checkout:
            root = os.path.realpath(_local(checkout["root"]))
            places.require_shareable(root)
            _require_not_denied(plan, root)
            shown.append(root)
            hidden += map(_local, checkout["hidden"])
            _lend_checkout(grants, places, root, checkout["mounts"])
            if terms["patterns"]:
                mounted = {_local(target): _local(source) for source, target, _write in checkout["mounts"]}
                matches = Matches(root, terms["patterns"], map(_local, checkout["tracked"]), mounted)
                hidden += matches.to_hide
        for path in filter(os.path.exists, hidden):
            if any(is_within(path, folder) for folder in shown):
                _hide(grants, path, [])
        return Shares(
            grants.specs(layout.account_trustees(instance.account)),
            personal,
            places.search_path(own_path),
            notes,
            matches,
        )


def _hide(grants: Grants, path: str, shown_again: list[str]) -> None:
    grants.guard(path, "hide")
    shown_again = [folder for folder in shown_again if is_within(folder, path)]
    for inner, descriptor in acl_cleanup.lists_beneath(path):
        if acl_cleanup.defeats_inherited_denial(descriptor) and not inside_any(inner, shown_again):
            grants.mark(inner, "hide")


def _require_not_denied(plan: Plan, root: str) -> None:
    for spec in plan["prepare"]:
        if (
            spec["kind"] == "access"
            and spec["path"].lower() == root.lower()
            and {"no changes", "read"} & set(spec["modes"])
        ):
            raise SandboxError(
                f"{root} is read-only for {plan['name']}, and on Windows a denial beats a grant. Start it in a folder beneath."
            )


def _local(path: str) -> str:
    """Of a path from the caller, before anything opens it."""
    try:
        return clean_windows_path(path)
    except ValueError as error:
        raise SandboxError(f"{path} {error}.") from None


def _lend_checkout(grants: Grants, places: UserPaths, root: str, mounts: list[list[Any]]) -> None:
    """Where Linux would mount one folder over another, the covered one is hidden, and variables lead git to the other."""
    grants.show(root, "write")
    for source, target, write in ((_local(source), _local(target), write) for source, target, write in mounts):
        for path in (source, target):
            if not is_within(path, root):
                places.require_shareable(path)
        grants.show(source, "write" if write else "read")
        grants.guard(source, "pin")
        if source != target:
            _hide(grants, target, [_local(mount[0]) for mount in mounts])


class ShareManager:
    """A person's runs of an agent share an account, so an entry stays until the last run that needs it has ended."""

    def __init__(self) -> None:
        # By instance: what each live run was lent, and the lock on the instance's record.
        self._live: dict[str, list[tuple[Person, list[ResourceSpec]]]] = {}
        self._turns: dict[str, threading.Lock] = {}

    def _turn(self, instance: str) -> threading.Lock:
        return self._turns.setdefault(instance, threading.Lock())

    def _take_back(self, instance: str) -> list[str]:
        return take_back(instance, [spec for _person, specs in self._live.get(instance, []) for spec in specs])

    def hidden_paths(self, instance: WindowsInstance, person: Person, shares: Shares) -> Iterator[Target]:
        """Search the checkout again, and yield all that a live run must not open."""
        recorded = {spec["path"] for spec in shares.specs if "hide" in spec["modes"]}
        with person.impersonated():
            if shares.matches:
                shares.matches.refresh()
            paths = sorted(filter(os.path.exists, recorded.union(shares.matches.to_hide if shares.matches else ())))
        for path in paths:
            yield path, partial(self._keep_hidden, instance, person, shares.specs, path, path in recorded)

    def _keep_hidden(
        self, instance: WindowsInstance, person: Person, live: list[ResourceSpec], path: str, is_recorded: bool
    ) -> None:
        grants, trustees = Grants(), layout.account_trustees(instance.account)
        with person.impersonated():
            denial = Access(path, trustees, ["hide"])
            # A file that was moved here has brought its denial along, which must be recorded to be taken back.
            if (
                is_recorded
                and (found := denial.observe())
                and set(found["entries"]) >= set(denial.desired()["entries"])
            ):
                return
            _hide(grants, path, [])
        with self._turn(instance.name):
            specs = grants.specs(trustees)
            live.extend([spec for spec in specs if spec not in live])
            _lend(record_path(instance.name), person, specs)

    def take_back_unused(self, agent: str) -> list[str]:
        """Try again to remove what no live run needs. Return a message for each path that keeps entries."""
        failures = []
        for instance in lent_instances(agent):
            with self._turn(instance):
                failures += self._take_back(instance)
        return failures

    @contextlib.contextmanager
    def lending(self, instance: WindowsInstance, person: Person, specs: list[ResourceSpec]) -> Iterator[list[str]]:
        """Yield a list that, once the block has ended, says what could not be taken back."""
        turn, failures = self._turn(instance.name), list[str]()
        with turn:
            if left := self._take_back(instance.name):
                raise SandboxError(
                    f"the run is not started, since it could use what an earlier one was lent. {' '.join(left)}"
                )
            self._live.setdefault(instance.name, []).append((person, specs))
        try:
            with turn:
                _lend(record_path(instance.name), person, specs)
            yield failures
        finally:
            with turn:
                self._live[instance.name].remove((person, specs))
                failures += self._take_back(instance.name)


def _lend(record: str, person: Person, specs: list[ResourceSpec]) -> None:
    recorded = read_record(record)
    lent: dict[str, ResourceSpec] = recorded.get("lent", {})
    for spec in specs:
        lent[spec["path"].lower()] = {
            **spec,
            "modes": sorted({*spec["modes"], *lent.get(spec["path"].lower(), spec)["modes"]}),
        }
    write_record(record, {**recorded, "lent": lent})
    for spec in (lent[spec["path"].lower()] for spec in specs):
        # Passing through a folder and being kept from moving it give nothing. The rest must be the person's to give.
        rights_of = contextlib.nullcontext if set(spec["modes"]) <= {"pass", "pin"} else person.impersonated
        try:
            Reconciler(check_mode=False).ensure(Access(spec["path"], spec["trustees"], spec["modes"], rights_of))
        except PermissionError:
            raise SandboxError(f"you may not change who can use {spec['path']}, so it cannot be shared.") from None
