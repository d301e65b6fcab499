"""Reads the paths and patterns of a policy. Each parser raises ValueError with the cause and the fix."""

from __future__ import annotations

import re

from ...module_utils._model.hide_patterns import CHARACTER_CLASSES, TOKEN
from ...module_utils._model.paths import clean_path, is_in_home, is_windows_path
from ...module_utils._model.windows.paths import clean_windows_path
from .values import filled_text, text

NEVER_PERSONAL = ("~", "~/.ssh", "~/.gnupg")
WILDCARD = re.compile(r"[*?]|\{.*,.*\}")


def path(value: object) -> str:
    written = text(value)
    return clean_windows_path(written) if is_windows_path(written) else clean_path(written)


def host_or_home_path(value: object) -> str:
    """Read an absolute path, or one in the home of whoever runs the agent."""
    written = text(value)
    if written.startswith("~\\"):
        written = written.replace("\\", "/")
    if is_in_home(written):
        return "~" + clean_path("/" + written[1:]).rstrip("/")
    if written.startswith(("~", "$")):
        raise ValueError("is not expanded. Start it with ~/ for the home of whoever runs the agent, or with /")
    return path(written)


def _is_relative(written: str) -> bool:
    return not written.startswith(("/", "~", "$")) and not is_windows_path(written)


def personal_path(value: object) -> str:
    written = filled_text(value)
    cleaned = host_or_home_path(f"~/{written}" if _is_relative(written) else written)
    if not is_in_home(cleaned):
        raise ValueError("is not in a person's home. Start it with ~/, or move it to files.read")
    if cleaned in NEVER_PERSONAL:
        raise ValueError("would show the agent a person's keys. Name the files and folders in it that the agent needs")
    return cleaned


def search_folder(value: object) -> str:
    folder = host_or_home_path(value)
    separator, name = (";", "semicolon") if is_windows_path(folder) else (":", "colon")
    if separator in folder:
        raise ValueError(f"holds a {name}, which would split it in PATH. List each folder by itself")
    return folder


def is_pattern(entry: str) -> bool:
    """Return True if a validated entry of files.hide is a .gitignore pattern, and False if it is a path."""
    return not is_in_home(entry) and not entry.startswith("/") and not is_windows_path(entry)


def hidden(value: object) -> str:
    """Read an entry of files.hide, and refuse one that could never match."""
    written = filled_text(value)
    if _is_relative(written):
        return _pattern(written)
    cleaned = host_or_home_path(written)
    # A host path may have such a character in its name, which only the host can tell.
    if is_in_home(cleaned) and (error := wildcard_error(cleaned)):
        raise ValueError(error)
    return cleaned


def checkout_pattern(value: object) -> str:
    """Read an entry of files.hold or files.report."""
    if not _is_relative(written := filled_text(value)):
        raise ValueError("is not a pattern for a checkout. Write it like .envrc, or like ./Makefile for the top only")
    return _pattern(written)


def wildcard_error(entry: str) -> str | None:
    if not WILDCARD.search(entry):
        return None
    return (
        "is a path, in which wildcards are not expanded. "
        f"List each path or, for checkouts, write a pattern such as {entry.rpartition('/')[2]}"
    )


def _pattern(written: str) -> str:
    # As in .gitignore, spaces at the end count only after a backslash.
    pattern = re.sub(r"(?<!\\) +$", "", written)
    negation, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    if pattern.startswith("#"):
        raise ValueError(f"is a comment in .gitignore, and matches nothing. Remove it, or write \\{pattern}")
    if negation and (body.startswith("~/") or is_windows_path(body)):
        raise ValueError("is an exception, which only patterns have. Hide the paths beside it instead")
    names = clean_path(f"/{body}")[1:].split("/")
    if names == [""]:
        raise ValueError("names nothing in a checkout. Write it like .env* or config/*.key")
    if ".git" in names:
        raise ValueError(
            "lies in .git, where patterns do not apply. Remove it: with git: private the agent has a copy of its own"
        )
    for name in names:
        _check_name(name, pattern)
    anchor = "./" if body.startswith(("./", "/")) else ""
    return negation + anchor + "/".join(names) + ("/" if body.endswith("/") else "")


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
