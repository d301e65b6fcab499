"""Imports run one way."""

from __future__ import annotations

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

PLUGINS = Path(__file__).resolve().parents[2] / "plugins"
PACKAGE = "ansible_collections.aiagent.sandbox.plugins"
ENGINE, HOST, POLICY, COMPILE = "module_utils._engine", "module_utils._host", "plugin_utils._policy", "plugin_utils._compile"


def own_imports(path):
    package = ".".join((PACKAGE, *path.relative_to(PLUGINS).parent.parts))
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return [name.removeprefix(f"{PACKAGE}.") for name in names if name.startswith(PACKAGE)]


@pytest.mark.parametrize(
    ("layer", "allowed"),
    [
        (ENGINE, (ENGINE,)),
        (HOST, (ENGINE, HOST)),
        ("module_utils", ("module_utils",)),
        ("modules", ("module_utils",)),
        (POLICY, (ENGINE, POLICY)),
        (COMPILE, (ENGINE, HOST, POLICY, COMPILE)),
    ],
)
def test_a_layer_imports_only_itself_and_those_beneath(layer, allowed):
    imports = [(path.name, name) for path in PLUGINS.joinpath(*layer.split(".")).rglob("*.py") for name in own_imports(path)]
    assert imports
    assert [(file, name) for file, name in imports if not name.startswith(allowed)] == []
