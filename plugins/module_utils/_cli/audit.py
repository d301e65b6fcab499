"""The command `audit`: who ran what, and what administrators did. A person sees only their own records."""

from __future__ import annotations

import argparse
import datetime
import json
import shlex
import time
from collections.abc import Iterator

from .._core import audit_check
from .._core.administrator import administrator
from .._model.audit import Record
from .._model.errors import SandboxError
from .._model.printable import printable
from .context import Ask, Context, Outcome
from .display import table
from .durations import parse_duration

MOST_NAMED = 8
UNATTENDED = {"service": "(service)", "job": "(schedule)"}
LABELS = {"reached": "reached", "refused": "refused", "keys": "keys", "approvals": "approved"}


def add_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("names", nargs="*", metavar="NAME", help="only these agents")
    since_help = "such as 2h, '3 days ago', '2025-01-31 09:00' or all (default: 7 days ago)"
    command.add_argument("--since", default="7 days ago", metavar="TIME", help=since_help)
    aside_help = "move the chains that verify found damaged to a folder of their own, and begin them again"
    command.add_argument("--set-aside", action="store_true", help=aside_help)


def run(context: Context) -> Outcome:
    arguments = context.arguments
    if arguments.set_aside:
        return _set_aside(context)
    records, open_runs = read(context.ask, parse_since(arguments.since))
    if arguments.names:
        records = [record for record in records if record["agent"] in arguments.names]
        open_runs = [record for record in open_runs if record["agent"] in arguments.names]
    lines = _lines([*records, *open_runs]) or [f"Nothing was recorded since {printable(arguments.since)}."]
    return Outcome({"records": records, "open": open_runs}, lines)


def _set_aside(context: Context) -> Outcome:
    if not context.platform.is_root():
        raise SandboxError("--set-aside needs an administrator.", "needs-root")
    found = list(audit_check.set_aside(administrator()).values())
    return Outcome(
        {"set_aside": found}, [f"Set aside: {printable(each)}." for each in found] or ["Nothing is damaged."]
    )


def parse_since(text: str) -> float:
    """A date is in the host's time zone, unless it names another."""
    written = text.strip().lower()
    if written == "all":
        return 0
    if written in ("today", "yesterday"):
        text = str(datetime.date.today() - datetime.timedelta(days=1 if written == "yesterday" else 0))
    try:
        return datetime.datetime.fromisoformat(text.strip().replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError, OSError):
        pass
    try:
        return time.time() - parse_duration("--since", written.removesuffix(" ago").lstrip("-"))
    except SandboxError:
        remedy = "Write it like 2h, '3 days ago', 2025-01-31, '2025-01-31 09:00' or all."
        raise SandboxError(f"--since: {text[:60]!r} is not a time. {remedy}", "usage") from None


def read(ask: Ask, since: float) -> tuple[list[Record], list[Record]]:
    """Return the stored records from that time on, the oldest first, and the runs that are not stored yet."""
    contents = ask(["audit"])
    records = []
    for chain, segment, changed_at in contents["segments"]:
        # A file's time lags by a clock tick.
        if changed_at >= since - 1:
            records += [each for each in _parse(ask(["audit", chain, segment])["text"]) if each["time"] >= since]
    return sorted(records, key=lambda record: record["time"]), contents["open"]


def _parse(text: str) -> Iterator[Record]:
    for line in text.split("\n")[:-1]:
        try:
            record = json.loads(line)
            is_whole = isinstance(record["time"], (int, float)) and {"event", "agent", "person"} <= record.keys()
        except (ValueError, KeyError, TypeError):
            is_whole = False
        if not is_whole:
            remedy = "An administrator can see where with verify, and go on with audit --set-aside."
            raise SandboxError(f"The audit trail is damaged. {remedy}", "state-damaged")
        yield record


def _lines(records: list[Record]) -> list[str]:
    """Give each record a row, with a run's details beneath it."""
    records = sorted(records, key=_time_of)
    rows = [
        (
            time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(_time_of(each))),
            _who(each),
            each["agent"] or "-",
            _what(each),
        )
        for each in records
    ]
    if not rows:
        return []
    header, *laid_out = table([("TIME", "WHO", "AGENT", "WHAT"), *rows])
    return [header, *(line for row, each in zip(laid_out, records) for line in (row, *table(_details(each), "    ")))]


def _time_of(record: Record) -> float:
    return float(record.get("started") or record["time"])


def _who(record: Record) -> str:
    return str(record["person"] or record.get("by") or UNATTENDED.get(record.get("mode", ""), "root"))


def _what(record: Record) -> str:
    event, reason = record["event"], f": {record['reason']}" if record.get("reason") else ""
    if event == "run":
        return f"{record['mode']}, {_ending(record)}"
    if event == "approval":
        return f"{record['action']} {record['site']}"
    if event == "key":
        return f"{record['action']} the key {record['name']}"
    if event == "deploy":
        return f"deploy of policy {record['policy']}, {'failed' if reason else 'passed'}{reason}"
    if event == "proof":
        return "proof, passed" if record["passed"] else f"proof, FAILED: {', '.join(record['failed'])}"
    if event == "set-aside":
        return f"set damaged records aside in {record['folder']}"
    return f"{event}{', with its data' if record.get('purge') else ''}{reason}"


def _ending(run: Record) -> str:
    if run["outcome"] == "refused":
        return f"refused: {run['reason']}"
    if run["outcome"] in ("running", "lost"):
        return "still running" if run["outcome"] == "running" else "end unknown"
    status = "killed" if run.get("status") is None else f"status {run['status']}"
    if run["outcome"] == "timed-out":
        status = "timed out"
    starts = f", started {run['starts']} times" if run["starts"] > 1 else ""
    return f"{status} after {datetime.timedelta(seconds=round(max(0, run['ended'] - run['started'])))}{starts}"


def _details(run: Record) -> list[tuple[str, str]]:
    if run["event"] != "run":
        return []
    incomplete = run.get("incomplete", [])
    rows = [("command", shlex.join(run["command"]) + (" ..." if "command" in incomplete else ""))]
    rows.append(("in", run.get("directory", "")))
    rows += [(label, _some(run.get(kind, []), kind in incomplete)) for kind, label in LABELS.items()]
    if changes := run.get("changes"):
        moves = [_move(ref) for ref in changes["refs"]]
        rows.append(("files", _some(changes["files"], count=changes["file_count"])))
        rows.append(("commits", _some(moves, count=changes["ref_count"])))
    return [row for row in rows if row[1]]


def _move(ref: Record) -> str:
    name = ":".join(filter(None, (ref["repository"], ref["name"].removeprefix("refs/heads/"))))
    before, after = ((ref[side] or "none")[:12] for side in ("before", "after"))
    return f"{name} {before}..{after}"


def _some(names: list[str], is_incomplete: bool = False, count: int = 0) -> str:
    more = max(count, len(names)) - len(names[:MOST_NAMED])
    rest = " and others that were not recorded" if is_incomplete else f" and {more} more" if more else ""
    return ", ".join(names[:MOST_NAMED]) + rest
