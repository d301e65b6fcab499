"""Reads the policy's variables out of Ansible's, as plain values."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from .documents import parse_document
from .load import is_agents_variable
from .plain import LEFT_OUT, Template, plain_value
from .problems import Problems

OTHER_VARIABLES = ("sandbox_defaults", "sandbox_presets", "sandbox_presets_dir")


def _is_read(name: str) -> bool:
    return is_agents_variable(name) or name in OTHER_VARIABLES


def misspelt_variables(names: Iterable[str]) -> list[str]:
    """Ansible takes any name, so a company's `deny` under a wrong one would be lost in silence."""
    known, notices = ("sandbox_agents", *OTHER_VARIABLES), []
    for name in sorted(name for name in names if name.startswith("sandbox_") and not _is_read(name)):
        extended = [other for other in known if name.startswith(other.removesuffix("s"))]
        if meant := difflib.get_close_matches(name, known, n=1, cutoff=0.9) or extended:
            notices.append(f"The variable {name} is not read. Did you mean {meant[0]}?")
    return notices


def read_variables(variables: Mapping[str, Any], template: Template, problems: Problems) -> dict[str, Any]:
    found = {}
    for name in filter(_is_read, variables):
        value = plain_value(variables[name], name, template, problems)
        if isinstance(value, str) and name != "sandbox_presets_dir":
            value = _from_text(value, name, problems)
        if value is not LEFT_OUT:
            found[name] = value
    return found


def _from_text(text: str, name: str, problems: Problems) -> Any:
    """A survey's answer, a vaulted value and -e NAME=VALUE can only be text."""
    try:
        value = parse_document(text)
    except ValueError as error:
        problems.add(name, f"it came as text, which {error}. Mend it; with -e, put the whole argument in JSON")
        return LEFT_OUT
    if value is not None and not isinstance(value, dict):
        problems.add(name, "it came as text, which is not a mapping in YAML or JSON. Write each name as a key, with its value beneath")
    elif "{{" in text:
        # Ansible has left it alone, as it does with every survey's answer, and whoever wrote it may not run templates.
        problems.add(name, "it came as text that Ansible does not template, and holds {{. Write the value out, or set it in the inventory")
    else:
        return plain_value(value, name, None, problems)
    return LEFT_OUT
