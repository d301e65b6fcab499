"""Finds the entries of a list, however it was typed."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .bounds import LONGEST_LIST
from .values import Parser, as_json_list, without_final_newline


def entries(value: object, parse: Parser, where: str) -> dict[str, object]:
    """Each entry, by the place that a message names. Raises ValueError with the fault and the remedy."""
    if isinstance(value, str):
        value = _split(value, parse) if (listed := as_json_list(value)) is None else listed
    found = dict(_flattened(value, where))
    if len(found) > LONGEST_LIST:
        raise ValueError(
            f"has {len(found)} entries, more than the {LONGEST_LIST} allowed. Use wildcards, networks or the folders above"
        )
    return found


def _flattened(value: object, where: str) -> Iterator[tuple[str, object]]:
    """An anchor or a template puts a whole list into another."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _flattened(item, f"{where}[{index}]")
    else:
        yield where, without_final_newline(value)


def _split(text: str, parse: Parser) -> object:
    if len(lines := [line.strip() for line in re.split(r"[\r\n]", text) if line.strip()]) != 1:
        return lines
    words = lines[0].replace(",", " ").split()
    if words == lines or not words:
        return lines[0]
    if not _is_valid(lines[0], parse):
        return words if _is_valid(words[0], parse) else lines[0]
    if all(_is_valid(word, parse) for word in words):
        raise ValueError("could be one entry or several. Write it as a list, in [ ] and with each entry in quotes")
    return text


def _is_valid(text: str, parse: Parser) -> bool:
    try:
        parse(text)
    except ValueError:
        return False
    return True
