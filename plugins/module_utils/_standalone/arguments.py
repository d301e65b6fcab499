"""Reads the arguments of the modules that stand alone, and words their errors in one way."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

from .._model.errors import SandboxError

Parsed = TypeVar("Parsed")


def refusal(key: str, value: object, fault: object) -> SandboxError:
    return SandboxError(f"{key}: {value!r} {fault}.")


def parsed(key: str, value: object, parser: Callable[[Any], Parsed]) -> Parsed:
    """`parser` raises ValueError with the fault and the remedy."""
    try:
        return parser(value)
    except ValueError as fault:
        raise refusal(key, value, fault) from None


def matching(key: str, value: object, pattern: str, fault: str) -> str:
    if not isinstance(value, str) or not re.fullmatch(pattern, value):
        raise refusal(key, value, fault)
    return value


def profile_name(key: str, value: str) -> str:
    return matching(
        key, value, r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}", "is not a profile's name. Use letters, digits, _, . and -"
    )


class Notices:
    """The warnings of one run."""

    def __init__(self, check_mode: bool) -> None:
        self.check_mode = check_mode
        self.lines: list[str] = []

    def add(self, key: str, value: object, text: str) -> None:
        self.lines.append(str(refusal(key, value, text)))

    def missing(self, key: str, value: object, fault: str) -> None:
        """An error, except in check mode: there, an earlier task that would make the thing has not made it."""
        if not self.check_mode:
            raise refusal(key, value, fault)
        self.add(key, value, f"{fault}. A real run fails here unless an earlier task sees to that")
