"""Lends a person's checkout and personal paths to that person's instance, for as long as a run lasts."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from ..._checkout import hiding
from ..._engine.errors import SandboxError
from ..._engine.paths import is_within
from ..._engine.reconcile import Reconciler
from ..._engine.windows_paths import clean_windows_path
from ..ledger import read_record, write_record
from ..manifest import Plan
from ..people.places import Places
from . import names
from .access import Access
from .handback import record_path, take_back
from .people import Person, Seat, acting_as
from .specs import Grants, Spec

Checkout = dict[str, Any]


class Loan(NamedTuple):
    specs: list[Spec]
    # Where each personal path lies in the home, and the real path.
    personal: list[tuple[str, str]]
    search_path: list[str]
    notes: list[str]


def plan_loan(plan: Plan, person: Person, seat: Seat, checkout: Checkout | None, own_path: str) -> Loan:
    """The person's own process has opened the checkout. What the policy says about it is checked again here."""
    terms, grants, notes = plan["people"], Grants(), list[str]()
    with acting_as(person):
        places = Places(plan["name"], terms, person.home)
        personal = list(places.personal(notes))
        shown, hidden = [source for _name, source in personal], list(places.hidden)
        for source in shown:
            grants.show(source, "read")
        if checkout:
            root = os.path.realpath(_local(checkout["root"]))
            places.require_shareable(root)
            _require_not_denied(plan, root)
            shown.append(root)
            hidden += hiding.matches(root, terms["patterns"]) + list(map(_local, checkout["hidden"]))
            _lend_checkout(grants, places, root, checkout["mounts"])
        for path in filter(os.path.exists, hidden):
            if any(is_within(path, folder) for folder in shown):
                grants.guard(path, "hide", shown)
        return Loan(grants.specs(names.account_trustees(seat.account)), personal, places.search_path(own_path), notes)


def _require_not_denied(plan: Plan, root: str) -> None:
    for spec in plan["prepare"]:
        if spec["kind"] == "access" and spec["path"].lower() == root.lower() and {"no changes", "read"} & set(spec["modes"]):
            raise SandboxError(f"{root} is read-only for {plan['name']}, and on Windows a denial beats a grant. Start it in a folder beneath.")


def _local(path: str) -> str:
    """Of a path from the caller, before anything opens it."""
    try:
        return clean_windows_path(path)
    except ValueError as error:
        raise SandboxError(f"{path} {error}.") from None


def _lend_checkout(grants: Grants, places: Places, root: str, mounts: list[list[Any]]) -> None:
    """Where Linux would mount one folder over another, the covered one is hidden, and variables lead git to the other."""
    grants.show(root, "write")
    for source, target, write in ((_local(source), _local(target), write) for source, target, write in mounts):
        for path in (source, target):
            if not is_within(path, root):
                places.require_shareable(path)
        grants.show(source, "write" if write else "read")
        grants.guard(source, "pin", [root])
        if source != target:
            grants.guard(target, "hide", [root])


class Lender:
    """A person's runs of an agent share an account, so what one of them was lent stays until the last has ended."""

    def __init__(self) -> None:
        self._runs: dict[str, int] = {}
        self._turns: dict[str, threading.Lock] = {}

    @contextlib.contextmanager
    def lending(self, seat: Seat, person: Person, specs: list[Spec]) -> Iterator[None]:
        turn, record = self._turns.setdefault(seat.account, threading.Lock()), record_path(seat.name)
        with turn:
            if not self._runs.get(seat.account):
                # What a crash of the helper left behind.
                take_back(record)
            self._runs[seat.account] = self._runs.get(seat.account, 0) + 1
        try:
            with turn:
                _lend(record, person, specs)
            yield
        finally:
            with turn:
                self._runs[seat.account] -= 1
                if not self._runs[seat.account]:
                    take_back(record)


def _lend(record: str, person: Person, specs: list[Spec]) -> None:
    lent: dict[str, Spec] = read_record(record).get("lent", {})
    for spec in specs:
        lent[spec["path"].lower()] = {**spec, "modes": sorted({*spec["modes"], *lent.get(spec["path"].lower(), spec)["modes"]})}
    write_record(record, {"lent": lent})
    for spec in (lent[spec["path"].lower()] for spec in specs):
        # Anybody may be let through a folder. For the rest, the person must have the right to give.
        rights_of = contextlib.nullcontext if spec["modes"] == ["pass"] else partial(acting_as, person)
        try:
            Reconciler(check_mode=False).ensure(Access(spec["path"], spec["trustees"], spec["modes"], rights_of))
        except PermissionError:
            raise SandboxError(f"you may not change who can use {spec['path']}, so it cannot be shared.") from None
