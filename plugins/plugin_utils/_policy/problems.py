"""Collects everything that is wrong with a policy, so that users see it all at once."""

from __future__ import annotations

import datetime
import difflib
import re
from collections.abc import Iterable

from ...module_utils._model.errors import SandboxError

MAX_VALUE_LENGTH = 200
MAX_SHOWN = 50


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
        self.add(key, f"{shown if len(shown) <= MAX_VALUE_LENGTH else shown[:MAX_VALUE_LENGTH] + '...'} {text}")

    def report(self) -> str:
        count = len(self.messages)
        heading = f"The policy has {count} {'problem' if count == 1 else 'problems'}. Nothing was changed."
        rest = [f"- And {count - MAX_SHOWN} more."] if count > MAX_SHOWN else []
        return "\n".join([heading, *(f"- {message}" for message in self.messages[:MAX_SHOWN]), *rest])

    def raise_if_any(self) -> None:
        if self.messages:
            raise SandboxError(self.report(), "policy-invalid")


def describe(value: object) -> str:
    """Return a value as an error shows it. A mapping, and a URL's login and query, may hold secrets so are cut."""
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list):
        return f"[{', '.join(map(describe, value[:MAX_VALUE_LENGTH]))}]"
    shown = repr(str(value)) if isinstance(value, datetime.date) else repr(value)
    shown = re.sub(r"(?<=://).*@|(?<=^.)[^/]*:.*@", "...@", shown[: 4 * MAX_VALUE_LENGTH])
    return re.sub(r"\?[^=]*=.*(?=.$)", "?...", shown)


def safe_key(key: str) -> str:
    """Cut a key at its first separator: YAML reads NAME:secret, without a space, as all one key."""
    return re.sub(r"(?s)([:= ]).+", r"\1...", key)


def suggest(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(choices) or '(there are none)'}"
