"""Which of the plugins' files import which, counting imports inside functions and those for types alone.

A file is named by its path under module_utils or plugin_utils without `.py`, such as `_core/rollout`.
"""

from __future__ import annotations

import ast
import functools
from importlib.util import resolve_name
from pathlib import Path

PLUGINS = Path(__file__).resolve().parents[1] / "plugins"
PACKAGE = "ansible_collections.aiagent.sandbox.plugins"


def _name_of(dotted):
    return (
        dotted.removeprefix(f"{PACKAGE}.").removeprefix("module_utils.").removeprefix("plugin_utils.").replace(".", "/")
    )


FILES = {
    _name_of(".".join(path.relative_to(PLUGINS).with_suffix("").parts)): path
    for path in sorted(PLUGINS.rglob("*.py"))
    if path.name != "__init__.py"
}


@functools.cache
def imports_of(name):
    """Return the names of the files of ours that this one imports."""
    package = ".".join((PACKAGE, *FILES[name].relative_to(PLUGINS).parent.parts))
    found = set()
    for node in ast.walk(ast.parse(FILES[name].read_bytes())):
        if isinstance(node, ast.ImportFrom):
            module = _name_of(resolve_name("." * node.level + (node.module or ""), package))
            found |= {module, *(f"{module}/{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            found |= {_name_of(alias.name) for alias in node.names}
    return found & FILES.keys()


def reachable_from(names):
    """Return these files and all that they import, directly or not."""
    found, pending = set(), list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += imports_of(name)
    return found


def under(*prefixes):
    """Return the files that lie in one of these folders, or have one of these names."""
    return {name for name in FILES if any(f"{name}/".startswith(f"{prefix}/") for prefix in prefixes)}


def count_lines(names):
    return sum(FILES[name].read_bytes().count(b"\n") for name in names)
