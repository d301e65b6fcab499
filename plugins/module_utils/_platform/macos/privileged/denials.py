"""Reads Seatbelt's denials from the unified log."""

from __future__ import annotations

import contextlib
import datetime
import json
import re
import time
from collections.abc import Iterator

from ...._model.macos import layout as names
from ...._model.results import TIME_FORMAT
from ...._state.log_files import parse_since
from ...._system.commands import output_lines

# The message's last line is the profile's tag. The match starts after the process's name, which the agent chooses.
DENIAL = re.compile(
    r"\) deny\([0-9]+\) (?:file-(?P<kind>read|write)[a-z*-]*|network-outbound) (?P<path>[^\n]+)\n(?P<tag>[\w.-]+)\n?\Z"
)


def parse_denial(message: str, instance: str) -> dict[str, str] | None:
    found, tag = DENIAL.search(message), names.log_tag(instance)
    if not found or not (found["tag"] == tag or found["tag"].startswith(f"{tag}.")):
        return None
    return {"path": found["path"], "access": found["kind"] or "connect"}


def file_refusals(instance: str, since: str) -> Iterator[tuple[str, dict[str, str]]]:
    start = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(parse_since(since, time.time())))
    # The kernel's lines only: an agent can write to the log too.
    predicate = f'processIdentifier == 0 AND eventMessage CONTAINS "{names.log_tag(instance)}"'
    for line in output_lines("log", "show", "--style", "ndjson", "--start", start, "--predicate", predicate):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            event = json.loads(line)
            if denial := parse_denial(event["eventMessage"], instance):
                when = datetime.datetime.strptime(event["timestamp"], "%Y-%m-%d %H:%M:%S.%f%z")
                yield when.astimezone(datetime.timezone.utc).strftime(TIME_FORMAT), denial
