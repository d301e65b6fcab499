"""Stores when each host, key and approval was last used, from which root takes a run's part of the audit trail."""

from __future__ import annotations

import contextlib
from typing import Any

from .._model.approvals import site_text
from .._model.audit import ACTIVITY_ROOM, ACTIVITY_SECONDS
from .._model.errors import SandboxError
from .._model.network.approved_rules import APPROVED
from .._model.network.verdicts import REFUSED
from .._system.record_file import RecordFile
from .log import Event


class Activity:
    """Each kind has `names` with their times, the oldest first, and the time of the latest name that it `forgot`."""

    def __init__(self, file: RecordFile | None = None) -> None:
        self._file = file
        self._tables: dict[str, Any] = {kind: {"names": {}, "forgot": 0} for kind in ACTIVITY_ROOM}
        with contextlib.suppress(OSError, SandboxError, ValueError):
            self._tables.update(file.read() if file else {})

    def add(self, event: Event, now: float) -> None:
        """The record is written before the agent learns the decision, so a run's end always finds it."""
        site = site_text(event.host, event.port) if event.host and event.port else event.host or "(no name)"
        if event.verdict == REFUSED:
            used = {"refused": site}
        elif event.kind == "lookup":
            return
        else:
            used = {"reached": site}
            if event.kind == "credential":
                used["keys"] = event.reason
            elif event.reason.startswith(APPROVED):
                used["approvals"] = site
        changed = [kind for kind, name in used.items() if self._touch(kind, name, now)]
        if changed and self._file:
            # The agent's network must keep working on a full disk.
            with contextlib.suppress(OSError):
                self._file.write(self._tables, durable=False)

    def _touch(self, kind: str, name: str, now: float) -> bool:
        table = self._tables[kind]
        names = table["names"]
        if 0 <= now - names.get(name, 0) < ACTIVITY_SECONDS:
            return False
        names.pop(name, None)
        names[name] = now
        if len(names) > ACTIVITY_ROOM[kind]:
            table["forgot"] = names.pop(next(iter(names)))
        return True
