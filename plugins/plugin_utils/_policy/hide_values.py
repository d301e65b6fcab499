"""Reads an entry of `files.hide`. One that could never match raises ValueError with the right spelling."""

from __future__ import annotations

import re

from ...module_utils._model.hide_patterns import CHARACTER_CLASSES, TOKEN
from ...module_utils._model.paths import clean_path
from ...module_utils._model.windows.paths import is_windows_path
from . import values
from .people_values import is_in_home, place

WILDCARD = re.compile(r"[*?]|\{.*,.*\}")


def is_pattern(entry: str) -> bool:
    return not is_in_home(entry) and not entry.startswith("/") and not is_windows_path(entry)


def hidden(value: object) -> str:
    written = values.filled_text(value)
    if not written.startswith(("/", "~", "$")) and not is_windows_path(written):
        return _pattern(written)
    path = place(written)
    # Whether any other path has such a character in its name is for the host to say.
    if is_in_home(path) and (fault := wildcard_fault(path)):
        raise ValueError(fault)
    return path


def wildcard_fault(path: str) -> str | None:
    if not WILDCARD.search(path):
        return None
    name = path.rpartition("/")[2]
    return f"is a path, in which wildcards are not expanded. List each path or, for checkouts, write a pattern such as {name}"


def _pattern(written: str) -> str:
    # As in .gitignore, spaces at the end count only after a backslash.
    text = re.sub(r"(?<!\\) +$", "", written)
    mark, body = ("!", text[1:]) if text.startswith("!") else ("", text)
    if text.startswith("#"):
        raise ValueError(f"is a comment in .gitignore, and hides nothing. Remove it, or write \\{text}")
    if mark and (body.startswith("~/") or is_windows_path(body)):
        raise ValueError("is an exception, which only patterns have. Hide the paths beside it instead")
    names = clean_path(f"/{body}")[1:].split("/")
    if names == [""]:
        raise ValueError("names nothing in a checkout. Write it like .env* or config/*.key")
    if ".git" in names:
        raise ValueError(
            "lies in .git, where patterns do not apply. Remove it: with git: private the agent has a copy of its own"
        )
    for name in names:
        _check_name(name, text)
    anchor = "./" if body.startswith(("./", "/")) else ""
    return mark + anchor + "/".join(names) + ("/" if body.endswith("/") else "")


def _check_name(name: str, pattern: str) -> None:
    for token in TOKEN.findall(name):
        if token in ("{", "}"):
            raise ValueError(f"holds braces, which .gitignore does not expand. {_without_braces(pattern)}")
        if token == "[":
            raise ValueError("holds a [ that is never closed. Close it, or write \\[ for the character itself")
        if re.fullmatch(r"\\[\w.]?", token):
            raise ValueError(
                "holds a backslash, which only escapes a wildcard. Write / between folders, and no regular expression"
            )
        if unknown := [found for found in re.findall(r"\[:(\w+):\]", token[1:]) if found not in CHARACTER_CLASSES]:
            raise ValueError(f"names the unknown class [:{unknown[0]}:]. Choose from: {', '.join(CHARACTER_CLASSES)}")


def _without_braces(pattern: str) -> str:
    if found := re.fullmatch(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)", pattern):
        return "List each by itself: " + ", ".join(
            f"{found[1]}{choice.strip()}{found[3]}" for choice in found[2].split(",")
        )
    return "List each choice by itself, or write \\{ and \\} for the characters themselves"
