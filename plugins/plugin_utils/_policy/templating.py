"""Templates Ansible's variables, with the same results before and after ansible-core 2.19 rewrote its templating."""

from __future__ import annotations

import ast
import contextlib
import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

from ansible import errors
from ansible.release import __version__ as ansible_version

# Stands for a value that was omitted, or reported as a problem.
LEFT_OUT = object()

# Returns the value with its templates resolved and its vaulted parts decrypted, or LEFT_OUT for `omit`.
Template = Callable[[Any], Any]


def templater(templar: Any) -> Template:
    has_new_templating = [int(part) for part in ansible_version.split(".")[:2]] >= [2, 19]
    return functools.partial(_template if has_new_templating else _template_before_2_19, templar)


def aliased_variable(value: object) -> str | None:
    """Return the name in "{{ name }}", or None for any other value."""
    alias = re.fullmatch(r"{{\s*(\w+)\s*}}\n?", value) if isinstance(value, str) else None
    return alias[1] if alias else None


def _template(templar: Any, value: Any) -> Any:
    try:
        return templar.template(value)
    except errors.AnsibleValueOmittedError:
        return LEFT_OUT


def _template_before_2_19(templar: Any, value: Any) -> Any:
    try:
        return _resolved(_template_leaves(templar, value), templar.available_variables["omit"])
    except errors.AnsibleUndefinedVariable as error:
        # The message starts with the values of the variables on the way to the missing one, secrets included.
        raise errors.AnsibleUndefinedVariable(error.message.rpartition(": ")[2]) from None
    except RecursionError:
        raise errors.AnsibleError("A variable refers to itself.") from None


def _template_leaves(templar: Any, value: Any) -> Any:
    """Avoid Ansible's own conversion of results, which would turn a secret that is JSON text into a mapping."""
    if isinstance(value, Mapping):
        return {key: _template_leaves(templar, item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_template_leaves(templar, item) for item in value]
    if not isinstance(value, str) or hasattr(value, "__UNSAFE__"):
        return value
    if (name := aliased_variable(value)) in templar.available_variables:
        return _template_leaves(templar, templar.available_variables[name])
    result = templar.template(value, convert_data=False)
    return _value_printed_as(result) if isinstance(result, str) and result != value else result


def _value_printed_as(text: str) -> Any:
    """A template gives only text. Return the list, mapping or boolean that Python prints as `text`, or else `text`."""
    with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if text.startswith(("[", "{", "True", "False")) and repr(value := ast.literal_eval(text)) == text:
            return value
    return text


def _resolved(value: Any, omit_placeholder: str) -> Any:
    """Decrypt the vaulted values, and drop the omitted ones."""
    if isinstance(value, Mapping):
        items = {key: _resolved(item, omit_placeholder) for key, item in value.items()}
        return {key: item for key, item in items.items() if item is not LEFT_OUT}
    if isinstance(value, (list, tuple)):
        entries = (_resolved(item, omit_placeholder) for item in value)
        return [item for item in entries if item is not LEFT_OUT]
    if getattr(value, "__ENCRYPTED__", False):
        return value.data
    if isinstance(value, str):
        return LEFT_OUT if value == omit_placeholder else value.replace(omit_placeholder, "")
    return value
