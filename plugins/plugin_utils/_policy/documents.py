"""Reads YAML and JSON that Ansible has not: a preset's file, or a variable that came as text from a survey, a vault or -e."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable
from typing import Any

import yaml

from .problems import safe_key

MERGE_TAG = "tag:yaml.org,2002:merge"


class _RepeatedKeyError(Exception):
    """Both parsers would keep the last and drop the first in silence, a `deny` for one."""


def _refuse_repeats(keys: Iterable[str]) -> None:
    seen = set()
    for key in keys:
        if key in seen:
            raise _RepeatedKeyError(safe_key(key))
        seen.add(key)


def _json_mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _refuse_repeats(key for key, _value in pairs)
    return dict(pairs)


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        _refuse_repeats(
            key.value for key, _value in node.value if isinstance(key, yaml.ScalarNode) and key.tag != MERGE_TAG
        )
        return node


def parse_document(text: str | bytes) -> Any:
    """Raises ValueError with the fault. The parsers' own messages quote the text, which may hold secrets."""
    try:
        # YAML would refuse JSON that is indented with tabs.
        with contextlib.suppress(ValueError):
            return json.loads(text.encode() if isinstance(text, str) else text, object_pairs_hook=_json_mapping)
        return yaml.load(text, _Loader)
    except _RepeatedKeyError as error:
        raise ValueError(f"has the key {error} twice in one mapping") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        line = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise ValueError(f"is not plain YAML{line}") from None
