"""The kinds of key that a policy has: how each is read, what it is when absent, and how layers of it merge."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from . import values
from .lists import entries
from .problems import Problems, describe, safe_key, suggest
from .values import Parser

# What read() gives for a value that it has reported, or that says nothing.
UNSET: Any = object()


@dataclass(frozen=True)
class Key:
    doc: str

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        raise NotImplementedError

    def empty(self) -> Any:
        raise NotImplementedError

    def merge(self, below: Any, above: Any) -> Any:
        return above

    def is_blank(self, value: object) -> bool:
        """Whether a key with this value counts as absent."""
        return value in (None, "", [], {})


def attempt(parse: Parser, value: object, where: str, problems: Problems, secret: bool = False) -> Any:
    try:
        return parse(value)
    except ValueError as error:
        if secret:
            problems.add(where, f"its value {error}")
        else:
            problems.add_value(where, value, str(error))
        return UNSET


@dataclass(frozen=True)
class Single(Key):
    """A later layer replaces it."""

    parse: Parser
    default: object = None
    secret: bool = False

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        return attempt(self.parse, values.without_final_newline(value), where, problems, self.secret)

    def empty(self) -> Any:
        return self.default

    def is_blank(self, value: object) -> bool:
        # A limit whose template gave "" must not become no limit.
        return value is None


@dataclass(frozen=True)
class Several(Key):
    """Layers add up. One value stands for a list of one."""

    parse: Parser
    # For a list in which later entries override earlier ones: a repeated entry keeps its last place.
    last_counts: bool = False

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        if (items := attempt(lambda whole: entries(whole, self.parse, where), value, where, problems)) is UNSET:
            return UNSET
        return [
            parsed for key, item in items.items() if (parsed := attempt(self.parse, item, key, problems)) is not UNSET
        ]

    def empty(self) -> Any:
        return []

    def merge(self, below: Any, above: Any) -> Any:
        entries_in_order = [*below, *above]
        if self.last_counts:
            return list(dict.fromkeys(entries_in_order[::-1]))[::-1]
        return list(dict.fromkeys(entries_in_order))


@dataclass(frozen=True)
class Variables(Key):
    """A mapping by variable names, whose values are text unless `each` says otherwise."""

    secret: bool = False
    each: Key | None = None

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        def as_mapping(value: object) -> object:
            if not isinstance(value, dict):
                raise ValueError("is not a mapping. Write NAME: value on a line for each variable")
            return value

        if attempt(as_mapping, value, where, problems, self.secret) is UNSET:
            return UNSET
        found = {}
        for name, item in value.items():
            if safe_key(name) != name:
                problems.add(
                    where, f"the entry {safe_key(name)} is not a variable. Write NAME: value, with a colon and a space"
                )
            elif attempt(values.variable_name, name, where, problems) is not UNSET:
                key = f"{where}.{name}"
                found[name] = (
                    self.each.read(item, key, problems)
                    if self.each
                    else attempt(values.text, item, key, problems, self.secret)
                )
        return {name: item for name, item in found.items() if item is not UNSET}

    def empty(self) -> Any:
        return {}

    def merge(self, below: Any, above: Any) -> Any:
        each = self.each
        return {
            **below,
            **{name: each.merge(below.get(name, each.empty()), item) if each else item for name, item in above.items()},
        }


@dataclass(frozen=True)
class Section(Key):
    """One with a `doc` of its own is listed as a single key."""

    keys: dict[str, Key] = field(default_factory=dict)
    # The key that a single value stands for.
    short: str | None = None

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        if self.short and not isinstance(value, dict):
            value = {self.short: value}
        if not isinstance(value, dict):
            problems.add(
                where, f"{shape_of(value)} is not a mapping. Give it keys, such as {', '.join(list(self.keys)[:3])}"
            )
            return UNSET
        found = {}
        for name, item in value.items():
            if name not in self.keys:
                problems.add(f"{where}.{safe_key(name)}", f"there is no such key. {self._suggest(name)}")
            elif not self.keys[name].is_blank(item):
                found[name] = self.keys[name].read(item, f"{where}.{name}", problems)
        return {name: item for name, item in found.items() if item is not UNSET}

    def is_blank(self, value: object) -> bool:
        # Nor may a proxy whose template gave "" become none.
        return super().is_blank(value) and not (self.short and value == "")

    def _suggest(self, name: str) -> str:
        nested = [path for path, _key in self.walk() if "." in path and name in (path, path.rpartition(".")[2])]
        if nested:
            parts = nested[0].split(".")
            return f"Did you mean {': {'.join(parts)}: ...{'}' * (len(parts) - 1)}?"
        return suggest(name, self.keys)

    def empty(self) -> Any:
        defaults = {name: key.empty() for name, key in self.keys.items()}
        return {name: value for name, value in defaults.items() if value is not UNSET and value is not None}

    def merge(self, below: Any, above: Any) -> Any:
        return {**below, **{name: self.keys[name].merge(below.get(name), item) for name, item in above.items()}}

    def walk(self, prefix: str = "") -> Iterator[tuple[str, Key]]:
        for name, key in self.keys.items():
            if isinstance(key, Variables) and isinstance(key.each, Section):
                yield from key.each.walk(f"{prefix}{name}.VAR.")
            else:
                yield from (
                    key.walk(f"{prefix}{name}.") if isinstance(key, Section) and not key.doc else [(prefix + name, key)]
                )


def shape_of(value: object) -> str:
    """A misplaced list may hold secrets, and so may a mapping that came as text, so neither is shown."""
    if isinstance(value, str) and re.search(r"[:=\n]", value):
        return "text"
    return "a list" if isinstance(value, list) else f"{describe(value):.40}"
