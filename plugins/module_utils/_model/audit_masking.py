"""Keeps secrets out of the audit trail, which outlives an agent and is sent to other machines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

MASK = "***"
LONGEST_ARGUMENT = 1024
SETTINGS_BYTES = 64 << 10

_SECRET_NAME = r"(?:key|token|secret|password|passwd|passphrase|authorization|cookie)"
_SECRET_OPTION = re.compile(rf"--[\w-]*{_SECRET_NAME}", re.IGNORECASE)
_SECRET_ASSIGNMENT = re.compile(rf"[\w-]*{_SECRET_NAME}=", re.IGNORECASE)
# The same two inside a script, and a header or a key of JSON. The first group is what stays.
_NAMED_VALUE = re.compile(
    rf"""((?:{_SECRET_NAME}["']?(?:=|:\ *) | (?<![\w-])--[\w-]*{_SECRET_NAME}\ +) (?:(?:bearer|basic|token)\ +)?)
    (?:"[^"]*" | '[^']*' | ["']?[^\s"'&]+)""",
    re.IGNORECASE | re.VERBOSE,
)
_URL_LOGIN = re.compile(r"(?<=://)[^\s/]+(?=@)")
_LONG_WORD = re.compile(r"[A-Za-z0-9_+-]{20,}")
_UNBROKEN = re.compile(r"[A-Za-z0-9]{16,}")


def masked_command(argv: list[str]) -> Iterator[str]:
    """Mask what is named like a secret or looks like a key, and cut long arguments."""
    for before, whole in zip(["", *argv], argv):
        # More than is kept, so that a key at the cut is still recognised.
        argument = whole[: 2 * LONGEST_ARGUMENT]
        if _SECRET_OPTION.fullmatch(before[:LONGEST_ARGUMENT]) and not argument.startswith("--"):
            yield MASK
        elif assignment := _SECRET_ASSIGNMENT.match(argument):
            yield assignment[0] + MASK
        else:
            argument = _URL_LOGIN.sub(MASK, _NAMED_VALUE.sub(rf"\1{MASK}", argument))
            yield _LONG_WORD.sub(_masked_if_random, argument)[:LONGEST_ARGUMENT]


def _masked_if_random(word: re.Match[str]) -> str:
    """Names are short words with hyphens between them. Keys mix letters with digits at length."""
    is_random = any(not part.isalpha() and not part.isdigit() for part in _UNBROKEN.findall(word[0]))
    return MASK if is_random else word[0]


def masked_settings(policy: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return a policy's settings for the record of its deploy, and the keys that were left out for their size.

    A plan has no value of `secrets` or `credentials`, but people also put keys into variables, files and commands.
    """
    settings = json.loads(json.dumps(policy))
    settings.pop("briefing", None)
    for section, key in ((settings, "environment"), (settings.get("files", {}), "config")):
        if key in section:
            section[key] = dict.fromkeys(section[key], MASK)
    for section in (settings, settings.get("install", {})):
        if "command" in section:
            section["command"] = list(masked_command(section["command"]))
    left_out = []
    while len(json.dumps(settings)) > SETTINGS_BYTES:
        left_out.append(max(settings, key=lambda key: len(json.dumps(settings[key]))))
        del settings[left_out[-1]]
    return settings, left_out
