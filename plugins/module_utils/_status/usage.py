"""Hands out the gateways' records of usage. The caller's own process parses them."""

from __future__ import annotations

from typing import Any

from .._model.errors import SandboxError
from .._model.person import Person
from .._state.access import manifest_for
from .._state.instances import ACCOUNT_HOLDERS, PROBE, instances_of
from .._state.stores import Stores


def usage_of(agent: str, viewer: Person | None) -> dict[str, Any]:
    """A person gets their own record. Root gets everybody's, and the service's under the person None."""
    plan = manifest_for(agent, viewer).current
    stores: list[tuple[str | None, Stores]] = [(viewer.name if viewer else None, Stores.of(agent, viewer))]
    if not viewer:
        people = [each for each in instances_of(agent) if not each.person.startswith((PROBE, *ACCOUNT_HOLDERS))]
        stores += [(each.person, Stores(agent, each.key, None)) for each in people]
    records = []
    for person, store in stores:
        try:
            records.append({"person": person, "record": store.read_record("usage")})
        except (OSError, SandboxError, ValueError) as error:
            records.append({"person": person, "error": str(error)})
    return {"agent": agent, "budgets": plan["network"].get("budgets", []) if plan else [], "records": records}
