"""Names that an agent chose, made fit for the person's terminal."""

from __future__ import annotations

from collections.abc import Sequence

MOST_LISTED = 20


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def listing(names: Sequence[str]) -> str:
    more = len(names) - MOST_LISTED
    return ", ".join(names[:MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
