"""Makes names that an agent chose safe to print on a user's terminal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

MAX_LISTED = 20


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def listing(names: Sequence[str]) -> str:
    more = len(names) - MAX_LISTED
    return ", ".join(names[:MAX_LISTED]) + (f" and {more} more" if more > 0 else "")


def halt_text(halt: Mapping[str, object] | None) -> str:
    """Say when, by whom and why an emergency stop was made, as far as its record tells."""
    parts = [("since", halt.get("time")), ("by", halt.get("by")), ("for:", halt.get("reason"))] if halt else []
    return " ".join(f"{word} {value}" for word, value in parts if value)
