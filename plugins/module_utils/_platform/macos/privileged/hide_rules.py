"""Turns the patterns of `files.hide` into Seatbelt rules, which also cover a match that appears during a run.

The rules only deny, so an exception cannot reopen what another rule closes. The regular expressions keep to what
published profiles use: Seatbelt has no `(?i)` and no `(?:`, so each letter is written in both cases.
"""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from ...._model.hide_patterns import TOKEN, Pattern, translate
from ...._model.macos.seatbelt import Filter, Rule

# An exception for a folder holds for this many levels beneath it. Deeper paths stay hidden.
EXCEPTION_LEVELS = 12
ANY_NAME = "[^/]+"
IS_FOLDER = Filter("vnode-type DIRECTORY")


def pattern_rules(
    root: str, texts: list[str], repositories: Sequence[str] = (), tracked: Sequence[str] = ()
) -> list[Rule]:
    """Patterns count from `root` and from the top of each of `repositories`. The files in `tracked` stay usable."""
    patterns = [pattern for pattern in map(Pattern.parse, texts) if not pattern.is_exception or _is_exact(pattern)]
    tops = sorted({root, *repositories}, key=_depth)
    # A pattern for any depth finds nothing more from a nested repository.
    starts = tops if any(pattern.globs[0] != "**" for pattern in patterns) else [root]
    hidden, pinned = [], []
    for depth, group in itertools.groupby(starts, _depth):
        # Only its depth goes into an expression, so a folder's name needs no escaping.
        start = "^" + f"/{ANY_NAME}" * depth + "/"
        is_inside = _any(Filter("subpath", top) for top in group)
        hidden += [_all(is_inside, found) for found in _hidden(start, patterns)]
        pinned += [_all(is_inside, IS_FOLDER, found) for found in _pinned(start, patterns)]
    exempt = [*(Filter("subpath", f"{top}/.git") for top in tops), *(Filter("literal", path) for path in tracked)]
    scope = [Filter("subpath", root), *map(_not, exempt)]
    return [(kind, _all(*scope, _any(found))) for kind, found in (("hide", hidden), ("pin", pinned)) if found]


def _hidden(start: str, patterns: list[Pattern]) -> Iterator[Filter]:
    """Yield filters for the paths that a pattern matches and no later exception does, and for all beneath those."""
    position = 0
    for is_exception, group in itertools.groupby(patterns, lambda pattern: pattern.is_exception):
        hiding = list(group)
        position += len(hiding)
        if is_exception:
            continue
        exceptions = [pattern for pattern in patterns[position:] if pattern.is_exception]
        # An exception must match the same folder as the pattern, so each level above a path is tested by itself.
        levels = EXCEPTION_LEVELS if exceptions else 0
        for level in range(levels + 1):
            found = _at_level(start, hiding, level)
            yield _all(found, _not(_at_level(start, exceptions, level))) if exceptions else found
        yield _regex(start, [pattern.globs for pattern in hiding], f"/{ANY_NAME}" * levels + "/")


def _at_level(start: str, patterns: list[Pattern], level: int) -> Filter:
    """Return a filter for the paths that lie `level` names beneath a match."""
    if level:
        return _regex(start, [pattern.globs for pattern in patterns], f"/{ANY_NAME}" * level + "$")
    plain = [pattern.globs for pattern in patterns if not pattern.folders_only]
    folders = [pattern.globs for pattern in patterns if pattern.folders_only]
    filters = [_regex(start, plain, "$")] if plain else []
    if folders:
        filters.append(_all(IS_FOLDER, _regex(start, folders, "$")))
    return _any(filters)


def _pinned(start: str, patterns: list[Pattern]) -> Iterator[Filter]:
    """Yield filters for the folders that a pattern leads through: renaming `config` would uncover `config/*.key`."""
    for position, pattern in enumerate(patterns):
        prefixes = (pattern.globs[:length] for length in range(1, len(pattern.globs)))
        ways = [prefix for prefix in prefixes if set(prefix) != {"**"}]
        if pattern.is_exception or not ways:
            continue
        exceptions = (later.globs for later in patterns[position:] if later.is_exception)
        open_trees = [globs for globs in exceptions if globs[-2:] == ["**", "*"]]
        found = _regex(start, ways, "$")
        yield _all(found, _not(_regex(start, open_trees, "$"))) if open_trees else found


def _regex(start: str, choices: list[list[str]], end: str) -> Filter:
    return Filter("regex", start + _one_of(map(_path, choices)) + end)


def _path(globs: list[str]) -> str:
    *folders, last = [*globs, "*"] if globs[-1] == "**" else globs
    return "".join(f"({ANY_NAME}/)*" if glob == "**" else f"{_name(glob)}/" for glob in folders) + _name(last)


def _name(glob: str) -> str:
    return "".join(_token(token) or ANY_NAME for token in TOKEN.findall(glob))


def _is_exact(pattern: Pattern) -> bool:
    return all(_token(token) for glob in pattern.globs for token in TOKEN.findall(glob))


def _token(token: str) -> str | None:
    """Return the regular expression for one token of a glob, or None for a bracket that Seatbelt may misread.

    With None, a pattern matches any characters in that place, and an exception is dropped. Both hide more.
    """
    if token.startswith("*") or token == "?":
        return translate(token)
    if not token.startswith("[") or len(token) == 1:
        return _literal(token[-1])
    if not token.isascii():
        return None
    is_negated, matches = token[1] in "!^", re.compile(translate(token), re.IGNORECASE).fullmatch
    characters = (chr(code) for code in range(1, 128) if chr(code) != "/")
    listed = [character for character in characters if bool(matches(character)) != is_negated]
    plain = "".join(character for character in listed if character.isalnum() or character in "._")
    others = [character for character in listed if character not in plain]
    if is_negated:
        return None if others else f"[^/{plain}]"
    return _one_of([*([f"[{plain}]"] if plain else []), *map(_literal, others)]) if listed else None


def _literal(character: str) -> str:
    if character.isascii() and character.isalpha():
        return f"[{character.upper()}{character.lower()}]"
    if character.isascii():
        return f"\\{character}" if character in "\\.^$*+?()[]{}|" else character
    # A file's name may hold an accent as part of the letter, or after it.
    cases = (character, character.lower(), character.upper())
    return _one_of(unicodedata.normalize(form, case) for form in ("NFC", "NFD") for case in cases)


def _one_of(expressions: Iterable[str]) -> str:
    choices = list(dict.fromkeys(expressions))
    return choices[0] if len(choices) == 1 else f"({'|'.join(choices)})"


def _depth(path: str) -> int:
    return path.rstrip("/").count("/")


def _all(*parts: Filter) -> Filter:
    return Filter("require-all", parts=parts)


def _any(filters: Iterable[Filter]) -> Filter:
    parts = tuple(filters)
    return parts[0] if len(parts) == 1 else Filter("require-any", parts=parts)


def _not(part: Filter) -> Filter:
    return Filter("require-not", parts=(part,))
