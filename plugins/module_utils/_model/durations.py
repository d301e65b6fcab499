"""Lengths of time as people write them, such as 2h or 1h 30m."""

from __future__ import annotations

import re

UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400),
}
SPAN = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *([a-z]+) *"


def seconds_in(text: str) -> int | None:
    """Return None if the text is not a length of time."""
    written = text.strip().lower()
    spans = re.findall(SPAN, written) if re.fullmatch(f"(?:{SPAN}){{1,5}}", written) else []
    if not spans or any(unit not in UNITS for _number, unit in spans):
        return None
    return round(sum(float(number) * UNITS[unit] for number, unit in spans))


def duration_text(seconds: int) -> str:
    parts = []
    for unit in "dhms":
        count, seconds = divmod(seconds, UNITS[unit])
        if count:
            parts.append(f"{count}{unit}")
    return " ".join(parts) or "0s"
