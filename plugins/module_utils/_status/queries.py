"""The questions that a person may ask root. Answers are data: the person's own process lays them out."""

from __future__ import annotations

from typing import Any

from .._model.errors import SandboxError
from .._model.person import Person
from .._state.access import manifest_for, names_for
from .._state.instances import Instance
from .._state.manifest import read_host_halt
from . import audit, denials, status
from .approvals import own_approvals
from .inspector import Inspector
from .usage import usage_of

# The parts that `why` and `denials --suggest` need. A plan has only the names of secrets, never their values.
SHOWN_OF_PLAN = ("name", "policy", "files", "network", "people", "launch")


def answer(inspector: Inspector, query: list[str], viewer: Person | None) -> dict[str, Any]:
    """Answer a query as `viewer` may see it.

    It is `names`, `status [NAME...]`, `usage [NAME...]`, `writable`, `plan NAME`, `denials NAME SINCE` or
    `audit [CHAIN SEGMENT]`.
    """
    kind, *arguments = query or [""]
    if kind == "names":
        return {"names": names_for(viewer)}
    if kind == "status":
        agents = status.describe(inspector, arguments or names_for(viewer), viewer)
        return {"agents": agents, "host_halt": read_host_halt()}
    if kind == "usage":
        return {"agents": [usage_of(name, viewer) for name in arguments or names_for(viewer)]}
    if kind == "audit" and len(arguments) in (0, 2):
        return audit.segment(viewer, *arguments) if arguments else audit.contents(viewer)
    if kind == "writable" and viewer:
        plans = [plan for name in names_for(viewer) for plan in manifest_for(name, viewer).plans]
        return {"home": viewer.home, "policies": [people for plan in plans if (people := plan.get("people"))]}
    if kind == "plan" and len(arguments) == 1:
        plan = manifest_for(arguments[0], viewer).proved_plan()
        return {
            "plan": {key: plan.get(key) for key in SHOWN_OF_PLAN},
            "home": viewer and viewer.home,
            "approvals": own_approvals(arguments[0], viewer),
        }
    if kind == "denials" and len(arguments) == 2:
        name, since = arguments
        plan = manifest_for(name, viewer).plans[-1]
        own = Instance.of(name, viewer.name, viewer.uid).name if viewer else None
        return {
            "plan": {key: plan.get(key) for key in SHOWN_OF_PLAN},
            "approvals": own_approvals(name, viewer),
            "hosts": denials.refused_hosts(inspector, name, since, own),
            "files": denials.refused_files(inspector, own or name, since) if plan["launch"].get("profile") else [],
        }
    raise SandboxError("The helper does not know this query.", "usage")
