"""Collects everything that is wrong with a policy, so that users see it all at once."""

from __future__ import annotations

import datetime
import difflib
import re
from collections.abc import Iterable

LONGEST_VALUE = 200
MOST_SHOWN = 50


class Problems:
    def __init__(self) -> None:
        self.messages: list[str] = []
        self._known: set[str] = set()

    def add(self, key: str, text: str) -> None:
        message = f"{key}: {text.rstrip('.')}{'' if text.endswith('?') else '.'}"
        if message not in self._known:
            self._known.add(message)
            self.messages.append(message)

    def add_value(self, key: str, value: object, text: str) -> None:
        shown = describe(value)
        self.add(key, f"{shown if len(shown) <= LONGEST_VALUE else shown[:LONGEST_VALUE] + '...'} {text}")

    def report(self) -> str:
        count = len(self.messages)
        heading = f"The policy has {count} problem{'s' * (count != 1)}. Nothing was changed."
        rest = [f"- And {count - MOST_SHOWN} more."] if count > MOST_SHOWN else []
        return "\n".join([heading, *(f"- {message}" for message in self.messages[:MOST_SHOWN]), *rest])


def describe(value: object) -> str:
    """A mapping that is out of place may hold secrets, so its content is not shown."""
    if isinstance(value, dict):
        return "a mapping"
    return (
        f"[{', '.join(map(describe, value[:LONGEST_VALUE]))}]"
        if isinstance(value, list)
        else _without_login_or_query(value)
    )


def _without_login_or_query(value: object) -> str:
    shown = repr(str(value)) if isinstance(value, datetime.date) else repr(value)
    shown = re.sub(r"(?<=://).*@|(?<=^.)[^/]*:.*@", "...@", shown[: 4 * LONGEST_VALUE])
    return re.sub(r"\?[^=]*=.*(?=.$)", "?...", shown)


def safe_key(key: str) -> str:
    """NAME:value without its space is all one key to YAML, so a key is cut at its first separator."""
    return re.sub(r"(?s)([:= ]).+", r"\1...", key)


def suggest(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(choices) or '(there are none)'}"
