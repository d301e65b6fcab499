"""Imports run one way."""

from __future__ import annotations

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

PLUGINS = Path(__file__).resolve().parents[2] / "plugins"
PACKAGE = "ansible_collections.aiagent.sandbox.plugins"
ENGINE, HOST, POLICY, COMPILE = "module_utils._engine", "module_utils._host", "plugin_utils._policy", "plugin_utils._compile"
GATEWAY, CHECKOUT = "module_utils._gateway", "module_utils._checkout"
STANDALONE, FLEET = "module_utils._standalone", "plugin_utils._fleet"


def imports_of(path):
    package = ".".join((PACKAGE, *path.relative_to(PLUGINS).parent.parts))
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return names


def own_imports(path):
    return [name.removeprefix(f"{PACKAGE}.") for name in imports_of(path) if name.startswith(PACKAGE)]


@pytest.mark.parametrize(
    ("layer", "allowed"),
    [
        (ENGINE, (ENGINE,)),
        (GATEWAY, (GATEWAY,)),
        (CHECKOUT, (ENGINE, CHECKOUT)),
        (HOST, (ENGINE, GATEWAY, CHECKOUT, HOST)),
        ("module_utils", ("module_utils",)),
        ("modules", ("module_utils",)),
        (STANDALONE, (ENGINE, HOST, STANDALONE)),
        ("plugin_utils", ("module_utils", "plugin_utils")),
        (FLEET, (ENGINE, HOST, POLICY, FLEET, "plugin_utils._calls", "plugin_utils._windows_calls")),
        (POLICY, (ENGINE, GATEWAY, f"{CHECKOUT}.patterns", POLICY)),
        (COMPILE, (ENGINE, GATEWAY, HOST, POLICY, COMPILE)),
    ],
)
def test_a_layer_imports_only_itself_and_those_beneath(layer, allowed):
    imports = [(path.name, name) for path in PLUGINS.joinpath(*layer.split(".")).rglob("*.py") for name in own_imports(path)]
    assert imports
    assert [(file, name) for file, name in imports if not name.startswith(allowed)] == []


def test_the_controllers_modules_import_each_other_in_no_circle():
    paths = {".".join(path.relative_to(PLUGINS).with_suffix("").parts): path for path in PLUGINS.glob("plugin_utils/**/*.py")}
    graph = {module: {*own_imports(path), *(name.rpartition(".")[0] for name in own_imports(path))} & paths.keys() for module, path in paths.items()}
    assert f"{POLICY}.load" in graph[f"{COMPILE}.plan"]
    TopologicalSorter(graph).prepare()


def test_the_gateway_needs_only_the_standard_library():
    names = [name for path in PLUGINS.joinpath(*GATEWAY.split(".")).glob("*.py") for name in imports_of(path)]
    foreign = {name.partition(".")[0] for name in names if not name.startswith(f"{PACKAGE}.{GATEWAY}")}
    assert foreign and foreign <= sys.stdlib_module_names


def test_the_shared_host_code_loads_no_platforms_own():
    shared = ("cli", "deployment", "halt", "inquiry", "main", "network.serving", "proof.common_acts", "proof.loopback_checks")
    script = f"import sys, {', '.join(f'{PACKAGE}.{HOST}.{name}' for name in shared)}; print(*sys.modules)"
    loaded = {name.removeprefix(f"{PACKAGE}.") for name in subprocess.check_output([sys.executable, "-c", script], text=True).split()}
    assert f"{HOST}.rollout" in loaded
    assert not loaded & {f"{ENGINE}.systemd", f"{ENGINE}.accounts", f"{HOST}.launch.guard", f"{HOST}.launch.client", f"{HOST}.people.person"}
