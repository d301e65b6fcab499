"""Decides whether a new plan takes something away from an old one, or from a run.

Every change counts as taking something away, unless a table here says that it does not.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .._model.errors import SandboxError
from .._model.paths import is_within
from .._model.plan import Plan
from .._status.inspector import Activity
from .platform import Platform

# Given a key's old and new value, which differ, says whether something is lost. None stands for an absent value.
Rule = Callable[[Any, Any], bool]


def _never(_old: object, _new: object) -> bool:
    return False


def _always(_old: object, _new: object) -> bool:
    return True


def _was_set(old: object, _new: object) -> bool:
    return bool(old)


def _entry_removed(old: list[Any] | None, new: list[Any] | None) -> bool:
    return any(entry not in (new or []) for entry in old or [])


def _entry_added(old: list[Any] | None, new: list[Any] | None) -> bool:
    return _entry_removed(old=new, new=old)


def _path_removed(old: list[str] | None, new: list[str] | None) -> bool:
    return any(not any(is_within(path, folder) for folder in new or []) for path in old or [])


def _path_added(old: list[str] | None, new: list[str] | None) -> bool:
    return _path_removed(old=new, new=old)


def _patterns_hide_more(old: list[str] | None, new: list[str] | None) -> bool:
    """Order counts, so only dropping a pattern or adding a `!` exception is known to hide nothing new."""
    old, new = old or [], new or []
    kept = [pattern for pattern in old if pattern in new or pattern.startswith("!")]
    return kept != [pattern for pattern in new if pattern in old or not pattern.startswith("!")]


def _limit_lowered(old: int | None, new: int | None) -> bool:
    return new is not None and (old is None or new < old)


def _learning_shortened(old: float, new: float) -> bool:
    return old > max(new, time.time())


def _git_unshared(_old: str | None, new: str | None) -> bool:
    return new != "shared"


def _upstream_narrowed(old: dict[str, Any] | None, new: dict[str, Any] | None) -> bool:
    if not old:
        return False
    if not new or {**old, "path": ""} != {**new, "path": ""}:
        return True
    return bool(new["path"]) and not is_within(old["path"], new["path"])


# A process keeps these from its start, so a run that loses one must end.
FIXED_AT_START: dict[str, Rule] = {
    "files.read": _path_removed,
    "files.write": _path_removed,
    "files.hide": _path_added,
    # A settings file can hold the agent's own permission rules.
    "files.config": _always,
    "files.config_fallback": _always,
    "secrets": _entry_removed,
    "limits.memory": _limit_lowered,
    "limits.cpu": _limit_lowered,
    "limits.tasks": _limit_lowered,
    "limits.disk": _limit_lowered,
    "waive": _entry_removed,
    "isolation": _always,
    "image": _always,
    "gpu": _was_set,
    "network.system_trust": _was_set,
    # What else a platform fixes at the start, such as the ports in a Seatbelt profile.
    "launch.fixed": _entry_removed,
}
# The deploy takes these away while runs go on: in the gateway, by stopping the service, or by ending only the runs
# of the people concerned.
WITHDRAWN_LIVE: dict[str, Rule] = {
    "service": _was_set,
    "users": _entry_removed,
    "files.workspaces": _path_removed,
    "files.personal": _path_removed,
    "git": _git_unshared,
    "network.allow": _entry_removed,
    "network.deny": _entry_added,
    "network.host_ports": _entry_removed,
    "network.publish": _entry_removed,
    "network.learn_until": _learning_shortened,
    "network.upstream_proxy.url": _always,
    "network.upstream_proxy.username": _was_set,
    "network.upstream_proxy.bypass": _entry_removed,
    "credentials.VAR.upstream": _upstream_narrowed,
    "credentials.VAR.value_from": _was_set,
    "credentials.VAR.username": _was_set,
}
# These grant nothing: an agent can run any command that it sees, with any variables.
HARMLESS = (
    "command",
    "environment",
    "path",
    "network.needless",
    "credentials.VAR.url_variable",
    "credentials.VAR.placeholder_variable",
    "credentials.VAR.header",
    "credentials.VAR.prefix",
    "credentials.VAR.git",
)
POLICY_RULES: dict[str, Rule] = {**FIXED_AT_START, **WITHDRAWN_LIVE, **dict.fromkeys(HARMLESS, _never)}
# For a plan's `people`, of which each person's run keeps a copy.
PEOPLE_RULES: dict[str, Rule] = {
    # has_lost_its_right(platform, ) looks for the run's own person in the new list.
    "users": _never,
    "path": _never,
    "workspaces": _path_removed,
    "personal": _path_removed,
    "hide": _entry_added,
    "patterns": _patterns_hide_more,
    "git": _git_unshared,
}


def _losses(old: Mapping[str, Any], new: Mapping[str, Any], rules: dict[str, Rule], prefix: str = "") -> Iterator[str]:
    """Yield each key whose change takes something away. A changed key that has no rule is one of them."""
    for name in sorted({*old, *new}):
        key = prefix + ("VAR" if prefix == "credentials." else name)
        # A key that an earlier release did not have is the same as an empty one.
        before, after = (None if side.get(name) in ([], {}) else side.get(name) for side in (old, new))
        if before == after:
            continue
        if key not in rules and all(value is None or isinstance(value, dict) for value in (before, after)):
            yield from _losses(before or {}, after or {}, rules, f"{key}.")
        elif rules.get(key, _always)(before, after):
            yield key


def _settings(plan: Plan) -> dict[str, Any]:
    """Return the plan's policy, with paths as the host resolved them and the end of learning as a timestamp."""
    policy, files = plan["policy"], plan["files"]
    return {
        **policy,
        "files": {**policy["files"], **files, "read": files["read"] + files["write"]},
        "network": {**policy["network"], "learn_until": plan["network"]["learn_until"]},
        "launch": {"fixed": plan["launch"].get("fixed")},
    }


def _lost_keys(old: Plan, new: Plan) -> set[str]:
    return set(_losses(_settings(old), _settings(new), POLICY_RULES))


def revokes(old: Plan, new: Plan) -> bool:
    """Return True unless all that the agent may do under `old` is known to be allowed under `new`.

    An image holds programs and grants nothing, so a mirror that is down need not stop the agent.
    """
    return bool(
        _lost_keys(old, new) - {"image"} or (old.get("people") and takes_away(old["people"], new["people"] or {}))
    )


def revokes_from_process(old: Plan, new: Plan) -> bool:
    """Return True if `new` takes something away that a running process would keep."""
    return bool(_lost_keys(old, new) - WITHDRAWN_LIVE.keys())


def takes_away(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Return True if a person's run under the `people` settings `old` may see something that `new` keeps from it."""
    return any(_losses(old, new, PEOPLE_RULES))


def has_lost_its_right(platform: Platform, run: Activity, plan: Plan) -> bool:
    """Return True if this is a person's run that must end. Other people's go on when one is taken off the list."""
    if not (record := run.record()):
        return False
    try:
        person, terms = platform.find_person(record["uid"]), plan["people"]
    except SandboxError:
        return True
    return not terms or not person.is_listed(terms["users"]) or takes_away(record["people"], terms)
