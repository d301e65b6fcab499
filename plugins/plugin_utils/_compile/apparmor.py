"""The AppArmor profile that repeats an agent's file rules as a second layer."""

from __future__ import annotations

import functools
import os
import string
from pathlib import Path

import jinja2

from ...module_utils._engine.fence import ETC_PATHS, LOADER_PATHS, SYSTEM_FOLDERS
from ...module_utils._host import layout

PLAIN_BYTES = frozenset(f"{string.ascii_letters}{string.digits}/._-".encode())


def escape(path: str) -> str:
    """A path as a pattern that matches nothing else."""
    return "".join(chr(byte) if byte in PLAIN_BYTES else f"\\x{byte:02x}" for byte in path.encode())


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters["literal"] = escape
    return environment.from_string((Path(__file__).parent / "templates" / "apparmor.j2").read_text(encoding="utf-8"))


def render(name: str, files: dict[str, list[str]], generated: list[str]) -> str:
    above = set()
    for path in (*files["read"], *files["write"], *generated, layout.INSIDE_HOME, "/var/tmp"):
        while (path := os.path.dirname(path)) != "/":
            above.add(path)
    return _template().render(
        name=name,
        layout=layout,
        programs=SYSTEM_FOLDERS,
        settings=(*LOADER_PATHS, *ETC_PATHS, *generated),
        above=sorted(above),
        files=files,
    )
