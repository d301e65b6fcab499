"""Names the rule that decides an agent's access to a host or a path. It resolves no name and connects nowhere."""

from __future__ import annotations

import os
import time
from typing import Any

from .._core.platform import Platform
from .._gateway.forge.explanation import with_push_limit
from .._git import hiding, tracked
from .._git.instructions import find_instructions
from .._model.host import SYSTEM
from .._model.network.settings import Credential, planned_settings
from .._model.network.targets import decide_target, parse_target
from .._model.paths import is_within
from .._model.plan import Plan, UserPolicy, user_policy
from .._model.reports import Explanation
from .._system.checkouts import find_root
from .._system.user_paths import UserPaths


def explain(
    platform: Platform,
    plan: Plan,
    target: str,
    user_paths: UserPaths | None = None,
    approvals: dict[str, Any] | None = None,
) -> Explanation:
    """`user_paths` and `approvals` are those of the person who asks. Root has no such paths."""
    if not target.startswith("/") and not (os.name == "nt" and os.path.isabs(target)):
        return explain_host(plan, target, approvals)
    path, access, rule = platform.path_access(plan, target)
    if user_paths and access != "hidden":
        access, rule = _access_in_a_run(user_policy(plan), user_paths, path) or (access, rule)
    return {"target": path, "allowed": access in ("read", "write"), "access": access, "rule": rule}


def _access_in_a_run(policy: UserPolicy, user_paths: UserPaths, path: str) -> tuple[str, str] | None:
    """Return the access and the rule for a path that only a person's own runs can see, or None for any other."""
    real = os.path.realpath(path)
    if hidden := next((typed for place, typed in user_paths.hidden.items() if is_within(real, place)), None):
        return "hidden", f"files.hide: {hidden}"
    for name, _source in user_paths.personal([]):
        if is_within(path, os.path.join(user_paths.home, name)):
            return "read", f"files.personal: ~/{name}"
    for name in _instruction_names(user_paths, policy["patterns"]):
        if is_within(path, os.path.join(user_paths.home, name)):
            return "read", f"files.instructions: ~/{name}"
    folder = real if os.path.isdir(real) else os.path.dirname(real)
    if not user_paths.is_shareable(folder):
        return None
    root = find_root(folder, user_paths.is_shareable)
    search = hiding.Search(root, policy["patterns"])
    is_unmodified = tracked.is_unmodified(real, root)
    # Links in the checkout can hide a path that no pattern names.
    leading_here = [match for match in search.matched() if is_within(real, os.path.realpath(match))]
    for place in (real, *leading_here):
        if pattern := search.reason(place):
            if is_unmodified and not search.reason(os.path.dirname(real)):
                return "write", f"files.hide: {pattern} passes over a tracked file that is unmodified"
            return "hidden", f"files.hide: {pattern}"
    if policy["git"] == "private" and is_within(real, f"{root}/.git"):
        return "hidden", "git: private, so the agent has a copy of its own"
    workspace = next(typed for place, typed in user_paths.workspaces.items() if is_within(root, place))
    return "write", f"files.workspaces: {workspace}, in a run that starts in {root}"


def _instruction_names(user_paths: UserPaths, patterns: list[str]) -> list[str]:
    if SYSTEM == "Windows":
        # Only the program for Windows has this module.
        from .._platform.windows.instructions import shown_instructions

        return shown_instructions(user_paths, patterns, [])
    return [name for name, _source in find_instructions(user_paths, patterns, [])]


def explain_host(plan: Plan, target: str, approvals: dict[str, Any] | None = None) -> Explanation:
    network, now = plan["network"], time.time()
    settings = planned_settings(network, approvals)
    upstreams = [(each["host"], each["port"], each["path"]) for each in network["credentials"].values()]
    asked, decision = decide_target(settings, upstreams, parse_target(target), now)
    credentials = [Credential(placeholder="", **each) for each in network["credentials"].values()]
    decision = with_push_limit(decision, asked, credentials)
    found = Explanation(target=str(asked), allowed=decision.passes, access=decision.verdict, rule=decision.reason)
    if not decision.passes and (command := settings.command_to_approve(asked.host, asked.port, now)):
        found["approve"] = command
    return found
