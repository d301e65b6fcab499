"""Says what a deploy changes for each agent, in the policy's own terms. It opens the deploy's diff."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from .._model.plan import Plan
from .._model.policy_keys import POLICY_KEYS, status_rows
from .._model.printable import printable
from .._model.resources import ResourceSpec
from .._state.instances import instances_of
from .._state.manifest import agent_names
from .._status.inspector import Activity, ProcessSnapshot
from .comparison import code_digest
from .removal import known_names
from .rollout import Rollout

Row = tuple[str, str]
LONGEST_ROW = 80
# Only the names of their entries are shown. A settings file can be long, and a credential has a dozen keys.
NAMED_ENTRIES = ("files.config", "briefing.files", "credentials", "logins")


def overview(
    rollouts: list[Rollout], absent: Mapping[str, bool], shared_drift: list[ResourceSpec], snapshot: ProcessSnapshot
) -> list[str]:
    """Call this before anything is changed. `absent` says whether each agent's data goes too."""
    lines = []
    for rollout in rollouts:
        if rollout.is_due:
            lines += _agent_lines(rollout, snapshot)
    for name in sorted(absent.keys() & known_names()):
        if absent[name]:
            lines.append(f"{name}: removed, and its data and homes are DELETED. Any runs end.")
        elif name in agent_names():
            lines.append(f"{name}: removed, and its data is kept. Any runs end.")
    if any(spec["kind"] == "program" for spec in shared_drift):
        lines.append("The host gets this release's agent-sandbox program.")
    return list(map(printable, lines))


def _agent_lines(rollout: Rollout, snapshot: ProcessSnapshot) -> list[str]:
    old, new = rollout.manifest.current, rollout.plan
    if not old:
        title, rows = "new" if not rollout.manifest.account_id else "put in force again", _summary(new)
    else:
        rows = [*_differences(old["policy"], new["policy"]), *_unrecorded_differences(old, rollout)]
        title = "changed" if rows else "same policy, set up anew" if old != new else "same policy, repaired"
    width = max((len(key) for key, _text in rows), default=0)
    lines = [f"{key.ljust(width)}  {text}" for key, text in rows]
    if rollout.restart_cause:
        is_down = not old or rollout.restart_cause in ("stopped", "failed")
        lines.append("Its service is started." if is_down else "Its service is restarted.")
    ended = [run for run in snapshot.runs(rollout.name) if run.unit in rollout.runs_to_end]
    if ended:
        lines.append(f"The runs of {_people_of(rollout.name, ended)} are ended.")
    return [f"{rollout.name}: {title}", *(f"  {line}" for line in lines)]


def _summary(plan: Plan) -> list[Row]:
    policy: Mapping[str, Any] = plan["policy"]
    texts: dict[str, list[str]] = {}
    for key, text in status_rows(plan["policy"]):
        texts.setdefault(key, []).append(text)
    texts.update({key: list(policy[key]) for key in ("credentials", "logins") if policy.get(key)})
    return [(key, text) for key, entries in texts.items() for text in _in_rows(entries)]


def _in_rows(entries: list[str]) -> list[str]:
    joined = ", ".join(entries)
    return [joined] if len(joined) <= LONGEST_ROW else entries


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[Row]:
    for name in dict.fromkeys([*new, *old]):
        key, before, after = prefix + name, old.get(name), new.get(name)
        if before == after:
            continue
        kind = type(before if after is None else after)
        if key in NAMED_ENTRIES:
            yield from _entry_differences(key, before or {}, after or {})
        elif kind is dict and isinstance(before or {}, dict):
            yield from _differences(before or {}, after or {}, f"{key}.")
        elif kind is list and isinstance(before or [], list) and not key.endswith("command"):
            yield from _gained_and_lost(key, before or [], after or [])
        else:
            yield key, f"{_text(key, before)} -> {_text(key, after)}"


def _entry_differences(key: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Row]:
    if old.keys() != new.keys():
        yield from _gained_and_lost(key, list(old), list(new))
    for name in (name for name in new if name in old and old[name] != new[name]):
        if key in ("credentials", "logins"):
            yield from _differences(old[name], new[name], f"{key}.{name}.")
        else:
            yield key, f"changes {name}"


def _gained_and_lost(key: str, old: list[Any], new: list[Any]) -> Iterator[Row]:
    gained, lost = [each for each in new if each not in old], [each for each in old if each not in new]
    for verb, entries in (("gains", gained), ("loses", lost)):
        if entries:
            yield from ((key, f"{verb} {text}") for text in _in_rows(list(map(_word, entries))))
    if old != new and not gained and not lost:
        yield key, "has another order"


def _text(key: str, value: Any) -> str:
    if value is None or value == []:
        return "not set"
    show = POLICY_KEYS[key].show if key in POLICY_KEYS else None
    return ", ".join(show(value)) if show and not isinstance(value, bool) else _word(value)


def _word(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _unrecorded_differences(old: Plan, rollout: Rollout) -> Iterator[Row]:
    """A plan's settings leave out the code and the values of secrets."""
    if code_digest(old) != code_digest(rollout.plan):
        yield "code", "changes"
    for store in rollout.replaced_stores(old):
        yield "credentials" if store == "keys" else store, "get new values"


def _people_of(agent: str, runs: list[Activity]) -> str:
    people = {instance.name: instance.person for instance in instances_of(agent)}
    return ", ".join(sorted({people.get(run.instance or "", "root") for run in runs}))
