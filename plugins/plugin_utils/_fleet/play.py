"""Finds what the hosts of a play have registered."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

Result = Mapping[str, Any]


class Play:
    def __init__(self, variables: Mapping[str, Any], registered: str) -> None:
        self._hostvars, self._registered = variables["hostvars"], registered
        self._all: list[str] = list(variables["ansible_play_hosts_all"])
        self._active, self._batch = set(variables["ansible_play_hosts"]), set(variables["ansible_play_batch"])

    def _result(self, host: str) -> Result | None:
        # Raw, because going through the templating engine copies every string of every proof.
        result: Result | None = self._hostvars.raw_get(host).get(self._registered)
        return result

    def so_far(self) -> dict[str, Result]:
        """Return the results of this batch and of the hosts that dropped out. All would make `serial` quadratic."""
        hosts = (host for host in self._all if host in self._batch or host not in self._active)
        return {host: result for host in hosts if (result := self._result(host)) is not None}

    def when_complete(self) -> dict[str, Result] | None:
        """Return every host's result, or None while a batch is still to come."""
        waiting = (host for host in reversed(self._all) if host in self._active and host not in self._batch)
        if any(self._result(host) is None for host in waiting):
            return None
        dropped = {"unreachable": True, "msg": "It had dropped out of the play before."}
        return {host: self._result(host) or dropped for host in self._all}
