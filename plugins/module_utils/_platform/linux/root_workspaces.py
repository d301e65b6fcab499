"""Finds the folders in which root's ownership proves nothing, because an agent's files there belong to root too."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable

from ..._model.paths import is_in_home, is_within
from ..._state.manifest import Manifest, agent_names
from ..._state.state_file import DamagedRecord
from ..posix.privileged.person import find_person


def root_workspaces() -> list[tuple[str, str]]:
    """Return the agent and the real path of each workspace in which root may use `run --checkout`."""
    root, plans = find_person(0), []
    for name in agent_names():
        # A damaged manifest stops a deploy anyway, and must not fail the proofs of other agents.
        with contextlib.suppress(DamagedRecord):
            plans += Manifest(name).plans
    return [
        (plan["name"], os.path.realpath(workspace))
        for plan in plans
        if (people := plan.get("people")) and root.is_listed(people["users"])
        for workspace in people["workspaces"]
        if not is_in_home(workspace)
    ]


def find_writable(paths: Iterable[str], workspaces: list[tuple[str, str]]) -> str | None:
    """Return a clause about the first of these paths that an agent could have made, or None."""
    for path in paths:
        for agent, workspace in workspaces:
            if is_within(path, workspace):
                return f"{path} lies in {workspace}, where {agent} can make files and links that belong to root"
    return None
