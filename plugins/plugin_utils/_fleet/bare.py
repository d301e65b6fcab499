"""Gathers the agents that hosts found outside the sandbox. A host's answer is not trusted to be well-formed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypedDict

from .play import Result
from .records import text


class Copy(TypedDict):
    path: str
    processes: int  # 0 if it is only installed.
    is_certain: bool
    used_by: list[str]


class Finding(TypedDict):
    host: str
    person: str | None  # None for what is installed for everybody.
    agent: str
    running: bool
    copies: list[Copy]


class NotSearched(TypedDict):
    host: str
    what: str
    reason: str


class FleetBare(TypedDict):
    searched: int  # The number of hosts.
    found: list[Finding]  # What runs comes first.
    not_searched: list[NotSearched]


def fleet_bare(results: Mapping[str, Result]) -> FleetBare:
    bare = FleetBare(searched=0, found=[], not_searched=[])
    for name, result in sorted(results.items()):
        host = text(name)
        try:
            found = _findings(host, result["bare"]["found"])
            gaps = [
                NotSearched(host=host, what=text(gap["what"]), reason=text(gap["reason"]))
                for gap in result["bare"]["gaps"]
            ]
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            bare["not_searched"].append(NotSearched(host=host, what="the host", reason=_why_not_searched(result)))
        else:
            bare["searched"] += 1
            bare["found"] += found
            bare["not_searched"] += gaps
    bare["found"].sort(key=lambda each: (not each["running"], each["host"], each["person"] or "", each["agent"]))
    return bare


def _why_not_searched(result: Result) -> str:
    if result.get("unreachable") or result.get("failed") or result.get("skipped"):
        return "it returned no result"
    if result.get("platform") in ("Darwin", "Windows"):
        return "macOS and Windows are not searched"
    return "its answer cannot be read" if "bare" in result else "the search is turned off"


def _findings(host: str, entries: list[Result]) -> list[Finding]:
    """A host lists a copy twice if it is both installed and running."""
    findings: dict[tuple[str | None, str], Finding] = {}
    copies: dict[tuple[str | None, str, str], Copy] = {}
    for entry in entries:
        person = None if entry["person"] is None else text(entry["person"])
        agent, path = text(entry["agent"]), text(entry["path"])
        empty = Finding(host=host, person=person, agent=agent, running=False, copies=[])
        finding = findings.setdefault((person, agent), empty)
        if not (copy := copies.get((person, agent, path))):
            copy = Copy(path=path, processes=0, is_certain=bool(entry["is_certain"]), used_by=[])
            copies[person, agent, path] = copy
            finding["copies"].append(copy)
        copy["processes"] += max(0, int(entry["processes"]))
        copy["used_by"] += map(text, entry["used_by"])
        finding["running"] |= copy["processes"] > 0
    return list(findings.values())


def bare_summary(bare: FleetBare) -> list[str]:
    """Return a line for the playbook's output, if anything was found."""
    if not bare["found"]:
        return []
    running = sum(each["running"] for each in bare["found"])
    return [f"Agents outside the sandbox: {running:,} running, {len(bare['found']) - running:,} only installed"]
