"""Turns what YAML and Ansible hand over into plain values, whose mappings have text for keys."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping
from typing import Any

from ansible.errors import AnsibleError, AnsibleUndefinedVariable, AnsibleValueOmittedError

from .bounds import MOST_VALUES
from .problems import Problems, safe_key

LEFT_OUT = object()

Template = Callable[[Any], Any]


def plain_value(value: Any, where: str, template: Template | None, problems: Problems) -> Any:
    if _is_too_large(value):
        problems.add(
            where,
            f"it has more than {MOST_VALUES} values, or an anchor that holds itself. Move what agents share to a preset",
        )
        return LEFT_OUT
    return _plain(value, where, template, problems)


def _is_too_large(value: Any) -> bool:
    """A few lines of anchors can stand for billions of values."""
    pending, count = [value], 0
    while pending and count <= MOST_VALUES:
        if isinstance(item := pending.pop(), (dict, list, tuple)):
            pending.extend(item.values() if isinstance(item, dict) else item)
            count += len(item)
    return count > MOST_VALUES


def _plain(value: Any, where: str, template: Template | None, problems: Problems) -> Any:
    """Leaf by leaf: Ansible's own error for a whole mapping quotes it, secrets and all."""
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
    except AnsibleValueOmittedError:
        pass
    except AnsibleUndefinedVariable as error:
        problems.add(where, f"{error.message}. Define it, or pass the vault that holds it")
    except AnsibleError:
        problems.add(where, "its value cannot be templated or decrypted. Check its expression and the vault password")
    return LEFT_OUT


def _untagged(value: object) -> object:
    if value is None or isinstance(value, (bool, datetime.date)):
        return value
    if isinstance(value, (int, float)):
        return value + 0
    return "".join(list(value)) if isinstance(value, str) else value
