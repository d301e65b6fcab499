"""Turns away a caller whom no agent lists, before root reads anything that they send."""

from __future__ import annotations

import functools
import os

from .._model import layout
from .._model.errors import SandboxError
from .._model.person import Person
from .._state.manifest import Manifest, agent_names


def require_listed(person: Person) -> None:
    """Whether the person may use the one agent that their call names is checked later, by plan_for_run()."""
    users, problems = set(), []
    for agent in agent_names():
        try:
            users.update(_users_of(agent))
        except SandboxError as error:
            problems.append(str(error))
    # The person's own name comes first, which usually makes one lookup enough.
    if not person.is_listed(sorted(users, key=lambda entry: entry != person.name)):
        refusal = f"{person.name} may not use any agent on this host."
        remedy = "An administrator can add you, or a group of yours, to an agent's key users."
        raise SandboxError(" ".join([refusal, remedy, *problems]), "not-authorised")


def _users_of(agent: str) -> list[str]:
    """Parse the manifest only if it has changed, so that a host with many agents answers as quickly."""
    try:
        found = os.stat(f"{layout.agent_folder(agent)}/manifest.json")
    except FileNotFoundError:
        return Manifest(agent).users
    return _cached_users_of(agent, (found.st_ino, found.st_ctime_ns, found.st_mtime_ns, found.st_size))


@functools.lru_cache(maxsize=4096)
def _cached_users_of(agent: str, _file_version: tuple[int, ...]) -> list[str]:
    return Manifest(agent).users
