"""Writes TOML, which neither Python nor Ansible can do without another package."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any


def _string(text: str) -> str:
    # JSON's escapes are TOML's too, but JSON lets DEL stand.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _string(name)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_key(name)} = {_value(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return _string(value) if isinstance(value, str) else json.dumps(value)


def _table(table: dict[str, Any], path: list[str]) -> Iterator[str]:
    yield from (f"{_key(name)} = {_value(item)}\n" for name, item in table.items() if not isinstance(item, dict))
    for name, item in table.items():
        if isinstance(item, dict):
            yield f"\n[{'.'.join(map(_key, [*path, name]))}]\n"
            yield from _table(item, [*path, name])


def toml_text(data: dict[str, Any]) -> str:
    return "".join(_table(data, [])).lstrip("\n")
