"""What logs, denials and why read on a Mac."""

from __future__ import annotations

import contextlib
import datetime
import json
import os
import re
import time
from collections.abc import Iterator

from ..._model import layout
from ..._model.macos import layout as names
from ..._model.macos.forbidden import danger
from ..._model.paths import is_within
from ..._model.plan import Plan
from ..._model.results import TIME_FORMAT
from ..._state.log_files import parse_since
from ..._system.commands import output_lines
from ..._system.macos.libsystem import spelled_as_stored

# The profile's tag is the last line. Its start is the kernel's, up to the name that a process chooses for itself.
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


def _real(path: str) -> str:
    try:
        return spelled_as_stored(path)
    except OSError:
        return os.path.join(_real(os.path.dirname(path)), os.path.basename(path))


def path_access(plan: Plan, path: str) -> tuple[str, str, str]:
    path = _real(os.path.normpath(re.sub("^//", "/", path)))
    own = [("write", names.real(f"{layout.instance_folder(plan['name'])}/{name}")) for name in ("home", "data")]
    # As in the profile, the last rule that matches decides.
    for kind, place in reversed([*own, *plan["launch"]["profile"]["rules"]]):
        if kind in ("read", "write", "hide") and is_within(path, place):
            if place in plan["files"][kind]:
                return path, "hidden" if kind == "hide" else kind, f"files.{kind}: {place}"
            if kind == "hide":
                return path, "none", f"no agent sees {place}"
            return (
                path,
                kind,
                f"its own {place}" if is_within(place, names.real(names.STATE)) else f"every agent sees {place}",
            )
    if fault := danger(path, "read"):
        return path, "hidden", f"a grant {fault.partition('. ')[0]}"
    return path, "none", "not in files.read or files.write"
