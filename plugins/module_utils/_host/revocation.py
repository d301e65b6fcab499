"""Whether a new plan takes something away that an old one, or a run, was given."""

from __future__ import annotations

import time
from typing import Any

from .._engine.errors import SandboxError
from .._engine.paths import is_within
from .manifest import Plan
from .mechanism import Activity
from .people.places import takes_away
from .platforms import mechanism


def _beyond(paths: list[str], folders: list[str]) -> bool:
    return any(not any(is_within(path, folder) for folder in folders) for path in paths)


def _narrows_credential(before: dict[str, Any], after: list[dict[str, Any]]) -> bool:
    same_upstream = (terms for terms in after if (terms["key"], terms["port"]) == (before["key"], before["port"]))
    return not any(is_within(before["path"], terms["path"]) or not terms["path"] for terms in same_upstream)


def revokes(old: Plan, new: Plan) -> bool:
    """Whether the agent may do something under `old` that `new` forbids."""
    before, after = old["network"], new["network"]
    lost = [set(before[key]) - set(after[key]) for key in ("allow", "host_ports", "publish")]
    narrowed = any(_narrows_credential(terms, list(after["credentials"].values())) for terms in before["credentials"].values())
    learning_cut = after["learn_until"] < before["learn_until"] > time.time()
    denied = bool(set(after["deny"]) - set(before["deny"]))
    return any(lost) or narrowed or denied or learning_cut or _revokes_from_people(old, new) or revokes_from_process(old, new)


def _revokes_from_people(old: Plan, new: Plan) -> bool:
    before, after = old.get("people"), new["people"]
    return bool(before and (not after or set(before["users"]) - set(after["users"]) or takes_away(before, after)))


def has_lost_its_right(run: Activity, plan: Plan) -> bool:
    """Of a person's run. The others' go on when one person is taken off the list."""
    if not (record := run.record()):
        return False
    try:
        person, terms = mechanism().find_person(record["uid"]), plan["people"]
    except SandboxError:
        return True
    return not terms or not mechanism().is_listed(person, terms["users"]) or takes_away(record["people"], terms)


def revokes_from_process(old: Plan, new: Plan) -> bool:
    """Unlike the network, this cannot be taken from a process that runs."""
    before, after = old["files"], new["files"]
    lost = (
        _beyond(before["write"], after["write"]),
        _beyond(before["read"], after["read"] + after["write"]),
        _beyond(after["hide"], before["hide"]),
        set(old["launch"]["secrets"]) - set(new["launch"]["secrets"]),
        old["policy"].get("gpu") and not new["policy"].get("gpu"),
        # What else a platform fixes at the start, such as the ports in a Seatbelt profile.
        set(old["launch"].get("fixed", ())) - set(new["launch"].get("fixed", ())),
    )
    tighter = (value < old["policy"]["limits"].get(limit, float("inf")) for limit, value in new["policy"]["limits"].items())
    return any(lost) or any(tighter) or bool(old["service"] and not new["service"])
