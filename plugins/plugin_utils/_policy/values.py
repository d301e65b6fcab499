"""Reads single values as people type them. Each function raises ValueError with the fault and the remedy."""

from __future__ import annotations

import datetime
import json
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from ...module_utils._model.paths import clean_path
from ...module_utils._model.windows.paths import clean_windows_path, is_windows_path
from .problems import describe, suggest

Parser = Callable[[object], object]

NAME_PATTERN = r"[a-z0-9_][a-z0-9_-]{0,23}"
VARIABLE_PATTERN = r"[A-Za-z_][A-Za-z0-9_]{0,254}"
# The kernel's bound on one argument or variable is 128 KiB, name included.
LONGEST_TEXT = 127 << 10
BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "y", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "0"), False),
}
RESERVED_VARIABLES = {
    "HOME": "The sandbox sets it; remove it",
    "PATH": "Add folders with the key path instead",
    **dict.fromkeys(("SANDBOX_NAME", "SANDBOX_CODE", "SANDBOX_DATA"), "The sandbox sets it; remove it"),
}


def boolean(value: object) -> bool:
    if (word := str(value).strip().lower()) not in BOOLEANS:
        raise ValueError("is not true or false. Write one of those")
    return BOOLEANS[word]


def text(value: object) -> str:
    # YAML has already lost the spelling of yes and of 1.10, so those must be quoted.
    if isinstance(value, (bool, float, datetime.date)):
        raise ValueError("was read as a truth value, a fraction or a date, not as text. Put it in quotes")
    if value is None:
        raise ValueError('is empty. Fill it in, if only with "", or remove it')
    if not isinstance(value, (str, int)):
        raise ValueError("is not text. Give one string")
    if re.search("[\0\ud800-\udfff]", str(value)):
        raise ValueError("holds a NUL or bytes that are not UTF-8. Encode it, as base64 for example")
    if len(str(value).encode()) > LONGEST_TEXT:
        raise ValueError("is longer than 127 KiB, which a process cannot be given. Put it in a file")
    return str(value)


def filled_text(value: object) -> str:
    if not text(value).strip():
        raise ValueError("is empty. Fill it in, or remove it")
    return text(value)


def without_final_newline(value: object) -> object:
    """A value from a vault or a file often ends in one."""
    return value.rstrip("\r\n") if isinstance(value, str) else value


@dataclass(frozen=True)
class Choice:
    choices: tuple[str, ...]

    def __call__(self, value: object) -> str:
        if (word := str(value).strip().lower()) not in self.choices:
            raise ValueError(f"is not known. {suggest(word, self.choices)}")
        return word


def one_of(*choices: str) -> Parser:
    return Choice(choices)


def as_json_list(written: str) -> list[object] | None:
    """A survey's answer, and -e NAME=VALUE, can only be text."""
    try:
        value = json.loads(written) if written.lstrip().startswith("[") else None
    except (ValueError, RecursionError):
        return None
    return value


def path(value: object) -> str:
    return clean_windows_path(text(value)) if is_windows_path(text(value)) else clean_path(text(value))


def _split(line: str) -> list[str]:
    """In a line with a Windows path, a backslash escapes nothing."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if re.search(r"""(?:^|[\s"'=])(?:[A-Za-z]:|\.\.?)\\\w""", line):
        words.escape = ""
    return list(words)


def command(value: object) -> list[str]:
    if isinstance(value, str):
        try:
            value = as_json_list(value) or _split(value)
        except ValueError as error:
            raise ValueError(f"cannot be split into words ({error}). Write it as a list") from None
    if not isinstance(value, list) or not value or value[0] == "":
        raise ValueError("is not a command. Give a list of words that starts with the program")
    words = []
    for word in value:
        try:
            words.append(text(word))
        except ValueError as error:
            raise ValueError(f"has the word {describe(word):.60}, which {error}") from None
    return words


def agent_name(value: object) -> str:
    if not re.fullmatch(NAME_PATTERN, str(value)):
        raise ValueError(
            "is not a valid name. Use up to 24 lower-case letters, digits, _ and -, and do not start with -"
        )
    if value == "all":
        raise ValueError("stands for every agent in sandbox_only. Choose another name")
    return str(value)


def variable_name(value: object) -> str:
    if not re.fullmatch(VARIABLE_PATTERN, str(value)):
        raise ValueError("is not a variable's name. Use letters, digits and _, and do not start with a digit")
    if value in RESERVED_VARIABLES:
        raise ValueError(f"is reserved. {RESERVED_VARIABLES[str(value)]}")
    return str(value)
