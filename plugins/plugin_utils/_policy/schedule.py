"""Reads `schedule` and `timeout`. The host checks a schedule's grammar, with its own systemd, before any change."""

from __future__ import annotations

import re

from ...module_utils._model.durations import seconds_in
from . import values
from .presets import Fragment
from .problems import Problems

LONGEST_SCHEDULE, LONGEST_TIMEOUT_DAYS = 200, 30
EXAMPLES = "Write it like daily, '*:0/15' or 'Mon..Fri 07:30 Europe/Berlin'"
# Five fields, of which the first two are minutes and hours, or a nickname such as @daily.
CRON = r"([-0-9*/,]+ ){2}\S+ \S+ \S+|@[a-z]+"


def _is_off(value: object) -> bool:
    return str(value).strip().lower() in ("false", "no", "off")


def calendar(value: object) -> str:
    """Return "" for `false`, which takes a lower layer's schedule away."""
    if _is_off(value):
        return ""
    if isinstance(value, (int, float)):
        raise ValueError(f"is not text. YAML reads a time such as 12:30 as a number, unless it is quoted. {EXAMPLES}")
    written = re.sub("[ \t\xa0]+", " ", values.filled_text(value).strip())
    if len(written) > LONGEST_SCHEDULE:
        raise ValueError(f"is longer than {LONGEST_SCHEDULE} characters. Use ranges, such as Mon..Fri")
    if re.fullmatch(CRON, written):
        raise ValueError(f"is in cron's syntax, and systemd's is needed. {EXAMPLES}")
    # None of these characters means anything to a unit file.
    if not re.fullmatch(r"[-A-Za-z0-9 *:,./~_+@]+", written):
        raise ValueError(f"is not a calendar expression. {EXAMPLES}")
    return written


def timeout(value: object) -> int:
    """Return the seconds, or 0 for `false`, which takes a lower layer's timeout away."""
    if _is_off(value):
        return 0
    if (seconds := seconds_in(str(value))) is None:
        raise ValueError("is not a length of time with a unit. Write it like 90s, 30m or 2h")
    if not 1 <= seconds <= LONGEST_TIMEOUT_DAYS * 86400:
        raise ValueError(f"is not between 1 second and {LONGEST_TIMEOUT_DAYS} days. Write it like 90s, 30m or 2h")
    return seconds


def check_schedule(merged: Fragment, own: Fragment, where: str, problems: Problems) -> None:
    if merged.get("schedule") and merged["service"]:
        problems.add(f"{where}.schedule", "a service runs all the time, so it has no schedule. Keep one of the two")
    elif merged.get("schedule") and "command" not in merged:
        problems.add(f"{where}.schedule", "this needs a command to run. Add one")
    elif own.get("timeout") and merged["service"]:
        problems.add(f"{where}.timeout", "a service is never timed out. Remove this, or use schedule for service")
