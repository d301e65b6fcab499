"""Parses the patterns of `files.hide`. They work as in .gitignore, except that `./` anchors one instead of `/`."""

from __future__ import annotations

import re
import string
from collections.abc import Iterable
from typing import NamedTuple

# One unit of a name: an escaped character, a bracket expression, a row of stars, or any other character.
TOKEN = re.compile(r"\\.|\[[!^]?(?:\]|(?![\]!^]))?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\*+|.", re.DOTALL)
BRACKET_ITEM = re.compile(r"\[:(\w+):\]|(\\.|.)(?:-(\\.|.))?", re.DOTALL)
CHARACTER_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": re.escape(string.punctuation),
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}


class Pattern(NamedTuple):
    text: str
    is_exception: bool
    folders_only: bool
    # The pattern's path components, as typed.
    globs: list[str]
    # A regular expression for each. None stands for `**`.
    names: list[str | None]

    @classmethod
    def parse(cls, text: str) -> Pattern:
        body = text.removeprefix("!")
        parts = body.rstrip("/").split("/")
        # Without a slash before its end, a pattern matches at any depth.
        parts = ["**", *parts] if len(parts) == 1 else [part for part in parts if part != "."]
        if parts[-1] == "**":
            parts.append("*")
        names = [None if part == "**" else "".join(map(translate, TOKEN.findall(part))) for part in parts]
        return cls(text, text.startswith("!"), body.endswith("/"), parts, names)

    def path_expression(self) -> str:
        return "".join("(?:[^/]+/)*" if name is None else f"{name}/" for name in self.names).removesuffix("/")


def translate(token: str) -> str:
    """Return Python's regular expression for one TOKEN."""
    if token.startswith("*"):
        return "[^/]*"
    if token == "?":
        return "[^/]"
    if token.startswith("[") and len(token) > 1:
        return _translate_bracket(token[1:-1])
    return re.escape(token[-1])


def _translate_bracket(inside: str) -> str:
    is_negated = inside.startswith(("!", "^"))
    members = ""
    for class_name, first, last in BRACKET_ITEM.findall(inside[1:] if is_negated else inside):
        if class_name:
            members += CHARACTER_CLASSES.get(class_name, "")
        elif last and first[-1] <= last[-1]:
            members += f"{re.escape(first[-1])}-{re.escape(last[-1])}"
        else:
            members += re.escape(first[-1])
    # A name holds no slash, which also keeps the set from being empty.
    return f"[^/{members}]" if is_negated else f"(?!/)[/{members}]"


def in_git_spelling(text: str) -> str:
    return re.sub(r"^(!?)\./", r"\1/", text)


class PatternList:
    """Patterns in order. The last one that matches a path decides."""

    def __init__(self, texts: list[str], ignore_case: bool = False) -> None:
        flags = re.IGNORECASE if ignore_case else 0
        patterns = [Pattern.parse(text) for text in texts]
        self._last_first = [(pattern, re.compile(pattern.path_expression(), flags)) for pattern in reversed(patterns)]
        hiding = [pattern for pattern in patterns if not pattern.is_exception]
        # These two rule out nearly every name in a checkout at the cost of one match.
        self.may_end_with = _any_of((pattern.names[-1] for pattern in hiding), flags).fullmatch
        self.may_pass_through = _any_of((name for pattern in hiding for name in pattern.names[:-1]), flags).fullmatch

    def hiding(self, relative_path: str, is_folder: bool) -> str | None:
        """Return the pattern that hides this exact path. Patterns that hide a folder above it are not considered."""
        for pattern, expression in self._last_first:
            if (is_folder or not pattern.folders_only) and expression.fullmatch(relative_path):
                return None if pattern.is_exception else pattern.text
        return None


def _any_of(expressions: Iterable[str | None], flags: int) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{expression})" for expression in expressions if expression), flags)
