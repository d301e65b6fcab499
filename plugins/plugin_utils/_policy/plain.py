"""Turns what YAML and Ansible hand over into plain values, whose mappings have text for keys."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping
from typing import Any

from ansible.errors import AnsibleError, AnsibleUndefinedVariable, AnsibleValueOmittedError

from .problems import Problems, safe_key

LEFT_OUT = object()

Template = Callable[[Any], Any]


def plain_value(value: Any, where: str, template: Template | None, problems: Problems) -> Any:
    """Leaf by leaf: Ansible's own error for a whole mapping quotes it, secrets and all."""
    if isinstance(value, Mapping):
        items = {}
        for key, item in value.items():
            if isinstance(key, bool) or not isinstance(key, (str, int)):
                problems.add(where, f"YAML read one of its keys as {key}, not as text. Put that key in quotes")
            else:
                items[f"{key}"] = plain_value(item, f"{where}.{safe_key(str(key))}", template, problems)
        return {key: item for key, item in items.items() if item is not LEFT_OUT}
    if isinstance(value, (list, tuple)):
        entries = (plain_value(item, f"{where}[{index}]", template, problems) for index, item in enumerate(value))
        return [item for item in entries if item is not LEFT_OUT]
    if not template:
        return _untagged(value)
    try:
        return plain_value(template(value), where, None, problems)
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
