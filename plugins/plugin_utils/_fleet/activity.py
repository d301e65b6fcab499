"""Adds up who ran which agent on which day, across the fleet. Each host has counted its own audit trail."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypedDict

from ...module_utils._model.audit import ACTIVITY_COUNTS
from .play import Result
from .records import text

Counts = dict[str, int]


class ActivityTotal(TypedDict):
    agent: str
    person: str | None  # None for the service, scheduled jobs and root's runs.
    hosts: int
    counts: Counts
    by_day: dict[str, Counts]


class FleetActivity(TypedDict):
    by_person: list[ActivityTotal]  # The most runs first.
    by_day: dict[str, Counts]
    incomplete: list[str]  # The hosts whose activity is missing, in whole or in part.


class Row(NamedTuple):
    host: str
    day: str
    agent: str
    person: str | None
    counts: Counts


def fleet_activity(results: Mapping[str, Result]) -> FleetActivity:
    rows: list[Row] = []
    incomplete = []
    for host, result in results.items():
        try:
            # A host without a trail has an older release, unless it has no agents either.
            activity = result.get("activity") or {"rows": [], "is_complete": not result["agents"]}
            rows += [_row(host, row) for row in activity["rows"]]
            is_complete = activity["is_complete"] is True
        except (KeyError, OverflowError, TypeError, ValueError):
            is_complete = False
        if not is_complete:
            incomplete.append(text(host))
    by_person: dict[tuple[str, str | None], list[Row]] = {}
    for row in rows:
        by_person.setdefault((row.agent, row.person), []).append(row)
    totals = [
        ActivityTotal(
            agent=agent, person=person, hosts=len({row.host for row in own}), counts=_total(own), by_day=_by_day(own)
        )
        for (agent, person), own in by_person.items()
    ]
    totals.sort(key=lambda each: (-each["counts"]["runs"], each["agent"], each["person"] or ""))
    return {"by_person": totals, "by_day": _by_day(rows), "incomplete": sorted(incomplete)}


def _row(host: str, row: Result) -> Row:
    counts = {name: int(row["counts"][name]) for name in ACTIVITY_COUNTS}
    if not all(0 <= count < 1 << 53 for count in counts.values()):
        raise ValueError("a count is out of range")
    person = None if row["person"] is None else text(row["person"])
    return Row(host, datetime.date.fromisoformat(row["day"]).isoformat(), text(row["agent"]), person, counts)


def _total(rows: list[Row]) -> Counts:
    return {name: sum(row.counts[name] for row in rows) for name in ACTIVITY_COUNTS}


def _by_day(rows: Iterable[Row]) -> dict[str, Counts]:
    days: dict[str, list[Row]] = {}
    for row in rows:
        days.setdefault(row.day, []).append(row)
    return {day: _total(days[day]) for day in sorted(days)}
