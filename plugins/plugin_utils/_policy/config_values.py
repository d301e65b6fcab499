"""The key `files.config`: paths inside the sandbox, and the text or data that each holds."""

from __future__ import annotations

import math
import posixpath
from typing import Any

from . import values
from .keys import UNSET, Key, check_mapping, try_parse
from .path_values import host_or_home_path
from .problems import Problems

DATA_EXTENSIONS = (".json", ".toml", ".yaml", ".yml")
MAX_NAME_BYTES, MAX_PATH_BYTES = 255, 1024


def _file_path(value: object) -> str:
    path = host_or_home_path(value)
    if path in ("/", "~") or str(value).endswith("/"):
        raise ValueError("is a folder. Name a file in it")
    if len(path.encode()) > MAX_PATH_BYTES or any(len(name.encode()) > MAX_NAME_BYTES for name in path.split("/")):
        raise ValueError(f"is too long. Keep to {MAX_PATH_BYTES} bytes, and to {MAX_NAME_BYTES} in a name")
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


class ConfigFiles(Key):
    """Data merges as policies do. Text replaces what lies beneath, and `false` takes it away."""

    def read(self, value: Any, where: str, problems: Problems) -> Any:
        if not check_mapping(value, where, problems, "Write each file's path as a key, with its text or data beneath"):
            return UNSET
        found: dict[str, Any] = {}
        for written, item in value.items():
            if item is not None and (path := try_parse(_file_path, written, where, problems)) is not UNSET:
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


class ConfigFallbacks(Key):
    def read(self, value: Any, where: str, problems: Problems) -> Any:
        fix = "Write each file's path as a key, with a variable's name or a ~/ path"
        if not check_mapping(value, where, problems, fix):
            return UNSET
        pairs = (
            (try_parse(_file_path, path, where, problems), try_parse(_fallback, fallback, f"{where}.{path}", problems))
            for path, fallback in value.items()
        )
        return {path: fallback for path, fallback in pairs if path is not UNSET and fallback is not UNSET}

    def merge(self, below: Any, above: Any) -> Any:
        return _merged(below, above)
