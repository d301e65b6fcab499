"""The key `files.config`: paths inside the sandbox, and the text or data that each holds."""

from __future__ import annotations

import math
import posixpath
from dataclasses import dataclass
from typing import Any

from . import people_values, values
from .keys import UNSET, Key, attempt, shape_of
from .problems import Problems

DATA_EXTENSIONS = (".json", ".toml", ".yaml", ".yml")
LONGEST_NAME, LONGEST_PATH = 255, 1024


def _file_path(value: object) -> str:
    path = people_values.place(value)
    if path in ("/", "~") or str(value).endswith("/"):
        raise ValueError("is a folder. Name a file in it")
    if len(path.encode()) > LONGEST_PATH or any(len(name.encode()) > LONGEST_NAME for name in path.split("/")):
        raise ValueError(f"is too long. Keep to {LONGEST_PATH} bytes, and to {LONGEST_NAME} in a name")
    return path


def _check_data(value: object, is_toml: bool) -> None:
    if isinstance(value, (dict, list)):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_data(item, is_toml)
    elif value is None and is_toml:
        raise ValueError("holds a null, which TOML cannot express. Give it a value, or remove it")
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError("holds a number that is not finite. Write the file as text")
    elif not (value is None or isinstance(value, (int, float))):
        try:
            values.text(value)
        except ValueError as error:
            raise ValueError(f"has an item that {error}") from None


def _content(value: object, extension: str) -> object:
    if value is False:
        return value
    if not isinstance(value, (dict, list)):
        return values.text(value)
    if extension not in DATA_EXTENSIONS:
        raise ValueError(f"is data, but the file's name does not end in {', '.join(DATA_EXTENSIONS)}. Write it as text")
    if extension == ".toml" and isinstance(value, list):
        raise ValueError("is a list, and a TOML file is a mapping. Put it under a key")
    _check_data(value, extension == ".toml")
    return value


def _merged(below: Any, above: Any) -> Any:
    if isinstance(below, dict) and isinstance(above, dict):
        return {**below, **{name: _merged(below.get(name), item) for name, item in above.items()}}
    if isinstance(below, list) and isinstance(above, list):
        return below + [item for item in above if item not in below]
    return above


@dataclass(frozen=True)
class ConfigFiles(Key):
    """Data merges as policies do. Text replaces what lies beneath, and `false` takes it away."""

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        if value == []:
            return UNSET
        if not isinstance(value, dict):
            problems.add(
                where,
                f"{shape_of(value)} is not a mapping. Write each file's path as a key, with its text or data beneath",
            )
            return UNSET
        found: dict[str, Any] = {}
        for written, item in value.items():
            if item is not None and (path := attempt(_file_path, written, where, problems)) is not UNSET:
                try:
                    found = _merged(found, {path: _content(item, posixpath.splitext(path)[1].lower())})
                except ValueError as error:
                    problems.add(f"{where}.{path}", f"its value {error}")
        return found

    def empty(self) -> Any:
        return {}

    def merge(self, below: Any, above: Any) -> Any:
        return _merged(below, above)


def _fallback(value: object) -> str:
    if isinstance(value, str) and value.startswith("~/"):
        return _file_path(value)
    try:
        return values.variable_name(value)
    except ValueError:
        raise ValueError("is neither a variable's name nor a path under ~/. Give one of the two") from None


@dataclass(frozen=True)
class ConfigFallbacks(Key):
    def read(self, value: Any, where: str, problems: Problems) -> Any:
        if not isinstance(value, dict):
            problems.add(
                where,
                f"{shape_of(value)} is not a mapping. Write each file's path as a key, with a variable's name or a ~/ path",
            )
            return UNSET
        pairs = (
            (attempt(_file_path, path, where, problems), attempt(_fallback, way, f"{where}.{path}", problems))
            for path, way in value.items()
        )
        return {path: way for path, way in pairs if path is not UNSET and way is not UNSET}

    def empty(self) -> Any:
        return UNSET

    def merge(self, below: Any, above: Any) -> Any:
        return _merged(below, above)
