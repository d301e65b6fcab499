"""Counts the audit trail by day, agent and person, for the report. No command, path or host is in the result."""

from __future__ import annotations

import itertools
import time
from collections import Counter, defaultdict
from typing import Any

from .._model.audit import ACTIVITY_COUNTS, Record
from .._model.errors import SandboxError
from .._model.usage import day_of
from .._status import audit
from .audit_reader import TrailReader

DAYS, DAY_SECONDS = 7, 86400
MOST_ROWS = 5000


def recent_activity(agents: list[str] | None) -> dict[str, Any] | None:
    """Return the last days' counts, or None if the host has no trail. The caller is root.

    This does not ask the installed program, since the trail stays when that is removed with the last agent.
    """
    now = time.time()
    since = (now // DAY_SECONDS - DAYS + 1) * DAY_SECONDS
    days: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    try:
        if not audit.all_chains():
            return None
        reader = TrailReader(_ask)
        for record in itertools.chain(reader.records(since), reader.open_runs):
            if agents is None or record["agent"] in agents:
                for moment, counts in _counts(record, since, now):
                    days[day_of(moment), record["agent"], record["person"] or ""].update(counts)
    except (SandboxError, OSError):
        return {"rows": [], "is_complete": False}
    rows = [
        {"day": day, "agent": agent, "person": person or None, "counts": {key: counts[key] for key in ACTIVITY_COUNTS}}
        for (day, agent, person), counts in sorted(days.items())
    ]
    return {"rows": rows[-MOST_ROWS:], "is_complete": not reader.is_damaged and len(rows) <= MOST_ROWS}


def _ask(query: list[str]) -> dict[str, Any]:
    return audit.segment(None, query[1], query[2]) if query[1:] else audit.contents(None)


def _counts(record: Record, since: float, now: float) -> list[tuple[float, dict[str, int]]]:
    """A run counts on the day when it began, or else on the first day. Its time is spread over the days it lasted."""
    if record["event"] == "approval" and record["action"] == "approved":
        return [(record["time"], {"approvals": 1})]
    if record["event"] != "run":
        return []
    outcome, start = record["outcome"], max(record["started"], since)
    if outcome == "refused":
        return [(start, {"refused": 1})]
    # The end of a lost run is unknown.
    end = now if outcome == "running" else min(record["ended"] or record["started"], now)
    if end < since:
        return []
    counts = {
        "runs": 1,
        "failed": int(outcome != "running" and (outcome != "ended" or record.get("status") != 0)),
        "blocked": int(bool(record.get("refused"))),
        "files": (record.get("changes") or {}).get("file_count", 0),
    }
    found = [(start, counts)]
    while start < end:
        until = min(end, (start // DAY_SECONDS + 1) * DAY_SECONDS)
        found.append((start, {"seconds": round(until - start)}))
        start = until
    return found
