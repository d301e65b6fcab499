"""Makes names that an agent chose safe to print on a user's terminal."""

from __future__ import annotations

from collections.abc import Sequence

MAX_LISTED = 20


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def listing(names: Sequence[str]) -> str:
    more = len(names) - MAX_LISTED
    return ", ".join(names[:MAX_LISTED]) + (f" and {more} more" if more > 0 else "")


def halt_text(halt: dict[str, str] | None) -> str:
    return " ".join(
        f"{word} {halt[key]}"
        for word, key in (("since", "time"), ("by", "by"), ("for:", "reason"))
        if halt and halt.get(key)
    )
