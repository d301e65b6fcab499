"""Lends a person's checkout and personal paths to that person's instance, for as long as a run lasts."""

from __future__ import annotations

import contextlib
import ntpath
import os
import threading
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from ..._checkout import hiding
from ..._engine.errors import SandboxError
from ..._engine.files import unlink
from ..._engine.paths import is_within
from ..._engine.reconcile import Reconciler
from .. import layout
from ..forbidden import danger
from ..ledger import read_record, write_record
from ..manifest import Plan
from ..people.places import Places
from . import names
from .access import Access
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
            root = os.path.realpath(checkout["root"])
            places.require_shareable(root)
            _require_not_denied(plan, root)
            shown.append(root)
            hidden += hiding.matches(root, terms["patterns"]) + checkout["hidden"]
            _lend_checkout(grants, root, checkout["mounts"])
        for path in filter(os.path.exists, hidden):
            if any(is_within(path, folder) for folder in shown):
                grants.guard(path, "hide", shown)
        return Loan(grants.specs(names.account_trustees(seat.account)), personal, places.search_path(own_path), notes)


def _require_not_denied(plan: Plan, root: str) -> None:
    for spec in plan["prepare"]:
        if spec["kind"] == "access" and spec["path"].lower() == root.lower() and {"no changes", "read"} & set(spec["modes"]):
            raise SandboxError(f"{root} is read-only for {plan['name']}, and on Windows a denial beats a grant. Start it in a folder beneath.")


def _lend_checkout(grants: Grants, root: str, mounts: list[list[Any]]) -> None:
    """Where Linux would mount one folder over another, the covered one is hidden, and variables lead git to the other."""
    grants.show(root, "write")
    for source, target, write in ((ntpath.normpath(source), ntpath.normpath(target), write) for source, target, write in mounts):
        if fault := danger(source, "write" if write else "read") or (source != target and not is_within(target, root) and "is not in the checkout"):
            raise SandboxError(f"{source} {fault}.")
        grants.show(source, "write" if write else "read")
        grants.guard(source, "pin", [root])
        if source != target:
            grants.guard(target, "hide", [root])


def _record_path(agent: str) -> str:
    return f"{layout.agent_folder(agent)}/loans.json"


class Lender:
    """A person's runs share an account, so an entry stays until the last run that needs it has ended."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._loans: list[tuple[str, list[Spec]]] = []

    @contextlib.contextmanager
    def lending(self, agent: str, person: Person, specs: list[Spec]) -> Iterator[None]:
        with self._turn:
            self._loans.append((agent, specs))
            try:
                # What a crash of the helper left behind goes before anything starts.
                wanted = self._settle(agent)
                for spec in specs:
                    # Anybody may be let through a folder. For the rest, the person must have the right to give.
                    rights_of = contextlib.nullcontext if spec["modes"] == ["pass"] else partial(acting_as, person)
                    _lend(Access(**wanted[_key(spec)], rights_of=rights_of), spec["path"])
            except BaseException:
                # In the same turn, or another run would apply as SYSTEM what was just refused.
                self._withdraw(agent, specs)
                raise
        try:
            yield
        finally:
            with self._turn:
                self._withdraw(agent, specs)

    def _withdraw(self, agent: str, specs: list[Spec]) -> None:
        self._loans.remove((agent, specs))
        wanted = self._settle(agent)
        for key in wanted.keys() & map(_key, specs):
            with contextlib.suppress(OSError):
                Reconciler(check_mode=False).ensure(Access(**wanted[key]))

    def _settle(self, agent: str) -> dict[str, Spec]:
        wanted: dict[str, Spec] = {}
        for spec in (spec for name, specs in self._loans if name == agent for spec in specs):
            modes = {*spec["modes"], *wanted.get(_key(spec), spec)["modes"]}
            wanted[_key(spec)] = {"path": spec["path"], "trustees": spec["trustees"], "modes": sorted(modes)}
        take_back(agent, wanted)
        return wanted


def _key(spec: Spec) -> str:
    return f"{spec['trustees'][0]} {spec['path'].lower()}"


def _lend(access: Access, path: str) -> None:
    try:
        Reconciler(check_mode=False).ensure(access)
    except PermissionError:
        raise SandboxError(f"you may not change who can use {path}, so it cannot be shared.") from None


def take_back(agent: str, keep: dict[str, Spec]) -> None:
    """Removes every recorded entry but `keep`, and records those."""
    for key, spec in reversed(read_record(_record_path(agent)).get("entries", [])):
        if key not in keep:
            Reconciler(check_mode=False).discard(Access(**spec))
    if keep:
        write_record(_record_path(agent), {"entries": list(keep.items())})
    else:
        unlink(_record_path(agent))
