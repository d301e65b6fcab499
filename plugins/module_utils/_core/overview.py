"""Says what a deploy changes for each agent, in the policy's own terms. It opens the deploy's diff."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from .._model.errors import SandboxError
from .._model.install import describe
from .._model.plan import Plan
from .._model.policy_keys import POLICY_KEYS, status_rows, value_at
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
# These loosen the sandbox, so a new agent's summary has them although `status_rows` does not.
LOOSENING_KEYS = ("git", "waive", "network.learn_until", "network.system_trust")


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
    if any(spec["kind"] == "install" for spec in rollout.to_prepare):
        lines.append(f"Its install runs: {describe(new['policy']['install'])}")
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
    for key in LOOSENING_KEYS:
        if (value := value_at(plan["policy"], key)) and value != POLICY_KEYS[key].default:
            texts[key] = value if isinstance(value, list) else [_word(value)]
    texts.update({key: _entry_names(key, policy[key]) for key in ("credentials", "logins") if policy.get(key)})
    return [(key, text) for key, entries in texts.items() for text in _in_rows(entries)]


def _entry_names(key: str, entries: Mapping[str, Any]) -> list[str]:
    """A credential also opens its upstream to the agent, so that is named too."""
    if key == "credentials":
        return [f"{name} for {entry['upstream']['host']}" for name, entry in entries.items()]
    return list(entries)


def _in_rows(entries: list[str]) -> list[str]:
    joined = ", ".join(entries)
    return [joined] if len(joined) <= LONGEST_ROW else entries


def _differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[Row]:
    for name in dict.fromkeys([*new, *old]):
        key = prefix + name
        # A plan of an earlier release lacks the newer keys.
        default = POLICY_KEYS[key].default if key in POLICY_KEYS else None
        before, after = old.get(name, default), new.get(name, default)
        if before == after:
            continue
        kind = type(before if after is None else after)
        if key in NAMED_ENTRIES:
            yield from _entry_differences(key, before or {}, after or {})
        elif kind is dict and isinstance(before or {}, dict):
            yield from _differences(before or {}, after or {}, f"{key}.")
        elif key.endswith(".push") and None in (before, after):
            # A key without this list may push anywhere, so losing the list is no loss.
            yield key, " -> ".join("no limit" if each is None else _word(each) for each in (before, after))
        elif kind is list and isinstance(before or [], list) and not key.endswith("command"):
            yield from _gained_and_lost(key, before or [], after or [])
        else:
            yield key, f"{_text(key, before)} -> {_text(key, after)}"


def _entry_differences(key: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Row]:
    lost = {name: entry for name, entry in old.items() if name not in new}
    gained = {name: entry for name, entry in new.items() if name not in old}
    yield from _gained_and_lost(key, _entry_names(key, lost), _entry_names(key, gained))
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
    # `false` is stored as an empty schedule, and as a timeout of 0.
    if key in ("schedule", "timeout") and not value:
        return "false"
    return ", ".join(show(value)) if show and not isinstance(value, bool) else _word(value)


def _word(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _unrecorded_differences(old: Plan, rollout: Rollout) -> Iterator[Row]:
    """A plan's settings leave out the code and the values of secrets."""
    if code_digest(old) != code_digest(rollout.plan):
        yield "code", "changes"
    for store in ("secrets", "keys"):
        try:
            yield from ((store, f"{name} gets a new value") for name in rollout.replaced_values(store))
        except SandboxError:
            yield store, "are damaged on the host, and are stored again"


def _people_of(agent: str, runs: list[Activity]) -> str:
    people = {instance.name: instance.person for instance in instances_of(agent)}
    return ", ".join(sorted({people.get(run.instance or "", "root") for run in runs}))
