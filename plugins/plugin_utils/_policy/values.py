"""Reads single values as people type them. Each parser raises ValueError with the cause and the fix."""

from __future__ import annotations

import datetime
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from .problems import describe, suggest

Parser = Callable[[object], object]

NAME_PATTERN = r"[a-z0-9_][a-z0-9_-]{0,23}"
VARIABLE_PATTERN = r"[A-Za-z_][A-Za-z0-9_]{0,254}"
# The kernel's bound on one argument or variable is 128 KiB, name included.
MAX_TEXT_BYTES = 127 << 10
BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "y", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "0"), False),
}
WRITTEN_LIST = "is a list written as text. Remove the quotes around it, or pass it through the from_yaml filter"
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
    if len(str(value).encode()) > MAX_TEXT_BYTES:
        raise ValueError("is longer than 127 KiB, which a process cannot be given. Put it in a file")
    return str(value)


def filled_text(value: object) -> str:
    if not text(value).strip():
        raise ValueError("is empty. Fill it in, or remove it")
    return text(value)


@dataclass(frozen=True)
class Choice:
    choices: tuple[str, ...]

    def __call__(self, value: object) -> str:
        if (word := str(value).strip().lower()) not in self.choices:
            raise ValueError(f"is not known. {suggest(word, self.choices)}")
        return word


def is_written_list(written: str) -> bool:
    """Return True for text such as ["a", "b"] or [80, 81], but not for the glob [ab] or the command [ -f x ]."""
    return bool(re.fullmatch(r"""\[\s*(["'].*|[\[\]0-9,\s]*)\]""", written.strip(), re.DOTALL))


def person(value: object) -> str:
    # Names are often copied from sudoers, which escapes spaces and backslashes.
    name = re.sub(r"\\([\\ ])", r"\1", text(value).strip())
    if re.search(r"\w[\x00-\x1f\x85\xa0]\w", name):
        raise ValueError("holds a control character. List each name by itself, and put one with a \\ in single quotes")
    if not re.fullmatch(r"%?[^\x00-\x20\x7f%*,/:][^\x00-\x1f\x7f*,/:]*", name):
        raise ValueError('is not a login name or a "%group". List each by itself')
    return name


def _split(line: str) -> list[str]:
    """Split as a shell does, except that a backslash escapes nothing in a line with a Windows path."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if re.search(r"""(?:^|[\s"'=])(?:[A-Za-z]:|\.\.?)\\\w""", line):
        words.escape = ""
    return list(words)


def command(value: object) -> list[str]:
    if isinstance(value, str):
        if is_written_list(value):
            raise ValueError(WRITTEN_LIST)
        try:
            value = _split(value)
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
