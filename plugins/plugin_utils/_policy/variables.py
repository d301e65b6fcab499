"""Reads the policy's variables out of Ansible's, as plain values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .load import is_agents_variable
from .plain import LEFT_OUT, Template, plain_value
from .problems import Problems

OTHER_VARIABLES = ("sandbox_defaults", "sandbox_presets", "sandbox_presets_dir")


def read_variables(variables: Mapping[str, Any], template: Template, problems: Problems) -> dict[str, Any]:
    names = [name for name in variables if is_agents_variable(name) or name in OTHER_VARIABLES]
    return {name: value for name in names if (value := plain_value(variables[name], name, template, problems)) is not LEFT_OUT}
