"""Names the rule behind a host's or a path's fate. It looks nothing up, and connects nowhere."""

from __future__ import annotations

import os
import re
import time
from typing import Any

from .._core.platform import Platform
from .._git import hiding, tracked
from .._model.errors import SandboxError
from .._model.network.rules import DEFAULT_PORT, clean_host, join_port, parse_rule
from .._model.network.settings import Settings
from .._model.paths import is_within
from .._model.plan import Plan, UserPolicy
from .._system.checkouts import find_root
from .._system.user_paths import UserPaths

Answer = dict[str, Any]


def explain(platform: Platform, plan: Plan, target: str, places: UserPaths | None = None) -> Answer:
    """`places` are those of the person who asks."""
    if not target.startswith("/") and not (os.name == "nt" and os.path.isabs(target)):
        return explain_host(plan, target)
    found = explain_path(platform, plan, target)
    lent = places and found["access"] != "hidden" and _fate_of_lent(plan["people"], places, found["target"])
    return {**found, "allowed": lent[0] != "hidden", "access": lent[0], "rule": lent[1]} if lent else found


def _fate_of_lent(terms: UserPolicy, places: UserPaths, path: str) -> tuple[str, str] | None:
    real = os.path.realpath(path)
    if hidden := next((typed for place, typed in places.hidden.items() if is_within(real, place)), None):
        return "hidden", f"files.hide: {hidden}"
    for name, _source in places.personal([]):
        if is_within(path, os.path.join(places.home, name)):
            return "read", f"files.personal: ~/{name}"
    folder = real if os.path.isdir(real) else os.path.dirname(real)
    if not places.is_shareable(folder):
        return None
    root = find_root(folder, places.is_shareable)
    search = hiding.Search(root, terms["patterns"])
    is_given_by_git = tracked.is_unmodified(real, root)
    # Links in the checkout can hide a path that no pattern names.
    for place in (real, *(match for match in search.matched() if is_within(real, os.path.realpath(match)))):
        if pattern := search.reason(place):
            if is_given_by_git and not search.reason(os.path.dirname(real)):
                return "write", f"files.hide: {pattern} passes over a tracked file that is unmodified"
            return "hidden", f"files.hide: {pattern}"
    if terms["git"] == "private" and is_within(real, f"{root}/.git"):
        return "hidden", "git: private, so the agent has a copy of its own"
    workspace = next(typed for place, typed in places.workspaces.items() if is_within(root, place))
    return "write", f"files.workspaces: {workspace}, in a run that starts in {root}"


def explain_host(plan: Plan, target: str) -> Answer:
    try:
        rule = parse_rule(re.sub(r"://(?:[^/?#]*@)?([^/?#]*).*", r"://\1", target))
    except ValueError as error:
        raise SandboxError(f"{target!r} {error}, or give an absolute path.", "usage") from None
    host, port = clean_host(str(rule._replace(port=None))), rule.port or DEFAULT_PORT
    if not host:
        raise SandboxError(f"{target!r} stands for many hosts. Ask about one.", "usage")
    network = plan["network"]
    decision = Settings({**network, "credentials": {}, "proxy": None}).decide(host, port, time.time())
    return {
        "target": join_port(host, port),
        "allowed": decision.passes,
        "access": decision.verdict,
        "rule": decision.reason,
    }


def explain_path(platform: Platform, plan: Plan, target: str) -> Answer:
    path, access, rule = platform.path_access(plan, target)
    return {"target": path, "allowed": access in ("read", "write"), "access": access, "rule": rule}
