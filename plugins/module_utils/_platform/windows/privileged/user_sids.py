"""The SIDs of the names in `users`. A deploy stores them, for when the host cannot reach its domain."""

from __future__ import annotations

import os

from ...._engine.reconcile import Resource, State
from ...._state.manifest import agent_names
from ...._state.state_file import read_or_empty, write_record
from ...._system.files import unlink
from ...._system.windows import security
from ...._system.windows.host import FOLDERS


def _record_path(agent: str) -> str:
    return f"{FOLDERS.agent(agent)}\\users.json"


def _stored(agent: str) -> dict[str, str]:
    sids: dict[str, str] = read_or_empty(_record_path(agent)).get("sids", {})
    return sids


def user_sid(name: str) -> str | None:
    """Return the SID of a user or a group, or None. While the domain cannot be reached, a stored one counts."""
    try:
        return security.sid_of(name)
    except OSError:
        return next(filter(None, (_stored(agent).get(name.lower()) for agent in agent_names())), None)


class StoredSids(Resource):
    def __init__(self, agent: str, users: list[str]) -> None:
        self.key, self._agent = _record_path(agent), agent
        self._names = [user.removeprefix("%").lower() for user in users]

    def observe(self) -> State | None:
        return {"sids": _stored(self._agent)} if os.path.exists(self.key) else None

    def desired(self) -> State:
        return {"sids": {name: sid for name in self._names if (sid := user_sid(name))}}

    def apply(self, before: State | None) -> None:
        write_record(self.key, self.desired())

    def remove(self) -> None:
        unlink(self.key)
