"""Turns Ansible's variables, and YAML or JSON that Ansible has not parsed, into plain values with text for keys."""

from __future__ import annotations

import contextlib
import datetime
import json
from collections.abc import Iterable, Mapping
from typing import Any

import yaml
from ansible.errors import AnsibleError, AnsibleUndefinedVariable

from .bounds import MAX_VALUES
from .problems import Problems, safe_key
from .templating import LEFT_OUT, Template

MERGE_TAG = "tag:yaml.org,2002:merge"


class _RepeatedKeyError(Exception):
    """Both parsers would silently drop the first of two equal keys, which could be a `deny`."""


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
    """Raise ValueError with the cause, since the parsers' own messages quote the text, which may hold secrets."""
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


def plain_value(value: Any, where: str, template: Template | None, problems: Problems) -> Any:
    if _is_too_large(value):
        cause = f"it has more than {MAX_VALUES} values, or an anchor that holds itself"
        problems.add(where, f"{cause}. Move what agents share to a preset")
        return LEFT_OUT
    return _plain(value, where, template, problems)


def _is_too_large(value: Any) -> bool:
    """A few lines of anchors can stand for billions of values."""
    pending, count = [value], 0
    while pending and count <= MAX_VALUES:
        if isinstance(item := pending.pop(), (dict, list, tuple)):
            pending.extend(item.values() if isinstance(item, dict) else item)
            count += len(item)
    return count > MAX_VALUES


def _plain(value: Any, where: str, template: Template | None, problems: Problems) -> Any:
    """Template one leaf at a time, since Ansible's own error for a whole mapping quotes it, with its secrets."""
    if isinstance(value, Mapping):
        items = {}
        for key, item in value.items():
            if isinstance(key, bool) or not isinstance(key, (str, int)):
                problems.add(where, f"YAML read one of its keys as {key}, not as text. Put that key in quotes")
            else:
                items[f"{key}"] = _plain(item, f"{where}.{safe_key(str(key))}", template, problems)
        return {key: item for key, item in items.items() if item is not LEFT_OUT}
    if isinstance(value, (list, tuple)):
        entries = (_plain(item, f"{where}[{index}]", template, problems) for index, item in enumerate(value))
        return [item for item in entries if item is not LEFT_OUT]
    # Templating is slow, and most of a policy is plain text.
    if not template or (isinstance(value, str) and "{" not in value and not value.startswith("#jinja2")):
        return _untagged(value)
    try:
        return _plain(template(value), where, None, problems)
    except AnsibleUndefinedVariable as error:
        problems.add(where, f"{error.message}. Define it, or pass the vault that holds it")
    except AnsibleError:
        problems.add(where, "its value cannot be templated or decrypted. Check its expression and the vault password")
    return LEFT_OUT


def _untagged(value: object) -> object:
    """Return a copy of a built-in type, without the tags that Ansible's subclasses carry."""
    if value is None or isinstance(value, (bool, datetime.date)):
        return value
    if isinstance(value, (int, float)):
        return value + 0
    return "".join(list(value)) if isinstance(value, str) else value
