"""Validates the arguments of the standalone modules, and gives their errors one format."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

from .._model.errors import SandboxError

Parsed = TypeVar("Parsed")


def argument_error(key: str, value: object, problem: object) -> SandboxError:
    return SandboxError(f"{key}: {value!r} {problem}.")


def parsed(key: str, value: object, parser: Callable[[Any], Parsed]) -> Parsed:
    """Return the parsed value. `parser` raises a ValueError that says what is wrong and how to fix it."""
    try:
        return parser(value)
    except ValueError as error:
        raise argument_error(key, value, error) from None


def matching(key: str, value: object, pattern: str, problem: str) -> str:
    if not isinstance(value, str) or not re.fullmatch(pattern, value):
        raise argument_error(key, value, problem)
    return value


def profile_name(key: str, value: str) -> str:
    problem = "is not a valid profile name. Use letters, digits, _, . and -"
    return matching(key, value, r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}", problem)


class Notices:
    """Collects the warnings of one module call."""

    def __init__(self, check_mode: bool) -> None:
        self.check_mode = check_mode
        self.lines: list[str] = []

    def add(self, key: str, value: object, text: str) -> None:
        self.lines.append(str(argument_error(key, value, text)))

    def missing(self, key: str, value: object, problem: str) -> None:
        """Raise an error. In check mode only warn, since an earlier task may be what would create the missing thing."""
        if not self.check_mode:
            raise argument_error(key, value, problem)
        self.add(key, value, f"{problem}. A real run fails here unless an earlier task fixes that")
