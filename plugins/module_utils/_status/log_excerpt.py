"""Makes the end of a service's log safe to show. The log is the agent's own text, and may hold its secrets."""

from __future__ import annotations

from collections.abc import Iterable

MOST_LINES, LONGEST_LINE = 10, 300
MASK = "********"
# Any piece of a secret that is this long is masked, so that one which was cut, quoted or escaped is caught too.
PIECE_LENGTH = 6


def excerpt(lines: Iterable[str], secrets: Iterable[str]) -> list[str]:
    """Return the last lines: short, printable, and with `secrets` masked."""
    parts = {line.strip() for secret in secrets for line in secret.splitlines()} - {""}
    pieces = {
        part[start : start + PIECE_LENGTH] for part in parts for start in range(max(1, len(part) - PIECE_LENGTH + 1))
    }
    return [_shown(line, pieces) for line in [line for line in lines if line.strip()][-MOST_LINES:]]


def _shown(line: str, pieces: set[str]) -> str:
    text, masked_until = "", -1
    for place, character in enumerate(line):
        if len(text) >= LONGEST_LINE:
            return f"{text}..."
        if length := max((n for n in range(1, PIECE_LENGTH + 1) if line[place : place + n] in pieces), default=0):
            if place > masked_until:
                text += MASK
            masked_until = max(masked_until, place + length)
        if place >= masked_until:
            text += character if character.isprintable() else ascii(character)[1:-1]
    return text
