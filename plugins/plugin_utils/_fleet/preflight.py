"""The preflight's table for all hosts, and its results for AWX."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._model.evidence import sentence
from ...module_utils._model.printable import listing, printable
from .play import Result
from .report import counted
from .results import only_names

# In the order of the table, where the hosts that need attention come first.
STATUSES = ("blocked", "failed", "unreachable", "ready")
HEADINGS = ("HOST", "STATUS", "SYSTEM", "TIERS", "CONTROLS", "FINDINGS")
LONGEST_SYSTEM, LONGEST_TEXT = 40, 400


def summarise(results: Mapping[str, Result]) -> dict[str, Any]:
    hosts = dict(sorted(results.items(), key=lambda item: (STATUSES.index(_status(item[1])), item[0])))
    counts = Counter(map(_status, hosts.values()))
    verdict = f"{counted(len(hosts), 'host')}: {', '.join(f'{count} {status}' for status, count in counts.items())}."
    rows = [HEADINGS, *(_row(host, result) for host, result in hosts.items())]
    return {
        "passed": counts["ready"] == len(hosts),
        "summary": [*_aligned(rows), "", *_explanations(hosts), verdict],
        "results_by_host": {host: _artifact(result) for host, result in hosts.items()},
    }


def _status(result: Result) -> str:
    if result.get("unreachable"):
        return "unreachable"
    if "ready" not in result:
        return "failed"
    return "ready" if result["ready"] else "blocked"


def _row(host: str, result: Result) -> tuple[str, ...]:
    enforceable, unenforceable = len(result.get("enforceable", ())), len(result.get("unenforceable", ()))
    cells = (
        host,
        _status(result),
        result.get("system", "")[:LONGEST_SYSTEM],
        " ".join(result.get("tiers", ())),
        f"{enforceable} of {enforceable + unenforceable}" if enforceable else "",
        " ".join(dict.fromkeys(finding["id"] for finding in result.get("findings", ()))),
    )
    return tuple(printable(cell) or "-" for cell in cells)


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows]


def _explanations(hosts: Mapping[str, Result]) -> Iterator[str]:
    """Explain each finding once, with the hosts that have it. Those that stop a deploy come first."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for host, result in hosts.items():
        for explanation in _findings_of(result):
            groups.setdefault(explanation, []).append(host)
    for (name, *lines), names in sorted(groups.items(), key=lambda group: _urgency(group[0])):
        yield printable(f"{name}: {listing(names)}")
        yield from (f"    {printable(line[:LONGEST_TEXT])}" for line in lines)
        yield ""


def _findings_of(result: Result) -> Iterator[tuple[str, ...]]:
    """Yield the name of each finding, followed by the lines that explain it."""
    if (status := _status(result)) in ("failed", "unreachable"):
        yield status, sentence(" ".join(str(result.get("msg") or "it gave no result").split()))
    for finding in result.get("findings", ()):
        if finding["blocks"]:
            effect = f"A deploy refuses: {', '.join(finding['blocks'])}."
        elif finding["controls"]:
            effect = f"Not enforced: {', '.join(finding['controls'])}."
        else:
            effect = "A deploy warns of this."
        yield finding["id"], sentence(finding["cause"]), effect, f"Remedy: {finding['remedy']}."


def _urgency(lines: tuple[str, ...]) -> int:
    if "A deploy refuses: every agent." in lines:
        return 0
    return 1 if lines[0] in STATUSES else 2


def _artifact(result: Result) -> dict[str, Any]:
    """AWX templates artifacts in the next job, so they hold only names."""
    return {
        "status": _status(result),
        "tiers": only_names(result.get("tiers", ())),
        "findings": only_names(finding["id"] for finding in result.get("findings", ())),
        "unenforceable": only_names(result.get("unenforceable", ())),
    }
