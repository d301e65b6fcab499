"""The command `audit`: who ran what, and what administrators did. A person sees only their own records."""

from __future__ import annotations

import argparse
import datetime
import shlex
import time

from .._core import audit_check
from .._core.administrator import administrator
from .._model.audit import Record
from .._model.errors import SandboxError
from .._model.printable import printable
from .audit_export import export
from .audit_reader import DAMAGED, TrailReader
from .context import Context, Outcome
from .display import table
from .durations import parse_duration

MOST_NAMED = 8
UNATTENDED = {"service": "(service)", "job": "(schedule)"}
LABELS = {"reached": "reached", "refused": "refused", "keys": "keys", "approvals": "approved"}


def add_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("names", nargs="*", metavar="NAME", help="only these agents")
    since_help = "such as 2h, '3 days ago', '2025-01-31 09:00' or all (default: 7 days ago, or all with a cursor)"
    command.add_argument("--since", metavar="TIME", help=since_help)
    command.add_argument("--format", choices=["ocsf"], help="print one OCSF event a line, for a log shipper")
    cursor_help = "with --format: print only what is new since the last call with this file, and update the file"
    command.add_argument("--cursor-file", metavar="FILE", help=cursor_help)
    aside_help = "move the chains that verify found damaged to a folder of their own, and begin them again"
    command.add_argument("--set-aside", action="store_true", help=aside_help)


def run(context: Context) -> Outcome:
    arguments = context.arguments
    if arguments.set_aside:
        return _set_aside(context)
    if arguments.format and arguments.json:
        raise SandboxError("Give either --format or --json.", "usage")
    if arguments.cursor_file is not None and not (arguments.format and arguments.cursor_file):
        raise SandboxError("--cursor-file needs a file's name, and --format ocsf.", "usage")
    since_text = arguments.since or ("all" if arguments.cursor_file else "7 days ago")
    since = parse_since(since_text)
    if arguments.format:
        raise SystemExit(0 if export(context.ask, since, arguments.names, arguments.cursor_file) else 1)
    reader = TrailReader(context.ask)
    records, open_runs = list(reader.records(since)), reader.open_runs
    if arguments.names:
        records = [record for record in records if record["agent"] in arguments.names]
        open_runs = [record for record in open_runs if record["agent"] in arguments.names]
    scope = f" for {', '.join(arguments.names)}" if arguments.names else ""
    lines = _lines([*records, *open_runs]) or [printable(f"Nothing was recorded{scope} since {since_text}.")]
    if reader.is_damaged:
        lines.append(DAMAGED)
    return Outcome({"records": records, "open": open_runs, "damaged": reader.is_damaged}, lines, not reader.is_damaged)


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
    if run["outcome"] != "refused":
        rows.append(("error", run.get("reason", "")))
    rows += [(label, _some(run.get(kind, []), kind in incomplete)) for kind, label in LABELS.items()]
    if changes := run.get("changes"):
        moves = [_move(ref) for ref in changes["refs"] if not _is_bookkeeping(ref["name"])]
        left_out = len(changes["refs"]) - len(moves)
        rows.append(("files", _some(changes["files"], count=changes["file_count"])))
        rows.append(("commits", _some(moves, count=changes["ref_count"] - left_out)))
    return [row for row in rows if row[1]]


def _is_bookkeeping(name: str) -> bool:
    """These refs only note where a branch was, which the branch's own move shows. `--json` has them."""
    return name == "ORIG_HEAD" or (name.startswith("refs/agent-sandbox/") and "/before/" in name)


def _move(ref: Record) -> str:
    name = ":".join(filter(None, (ref["repository"], ref["name"].removeprefix("refs/heads/"))))
    before, after = ((ref[side] or "none")[:12] for side in ("before", "after"))
    return f"{name} {before}..{after}"


def _some(names: list[str], is_incomplete: bool = False, count: int = 0) -> str:
    more = max(count, len(names)) - len(names[:MOST_NAMED])
    if is_incomplete and not names:
        return "(not recorded)"
    rest = " and others that were not recorded" if is_incomplete else f" and {more} more" if more else ""
    return ", ".join(names[:MOST_NAMED]) + rest
