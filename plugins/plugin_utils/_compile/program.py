"""The agent-sandbox program, as it travels to a host."""

from __future__ import annotations

import functools
from pathlib import Path

from ...module_utils._host import program
from .code import Archive

MAIN = f"from {program.PACKAGE}._host.main import main\n\nraise SystemExit(main())\n"


@functools.cache
def program_sources(for_windows: bool = False) -> dict[str, bytes]:
    sources = {"__main__.py": MAIN.encode(), f"{program.PACKAGE}/__init__.py": b""}
    root = Path(program.__file__).parent.parent
    for package in ("_checkout", "_engine", "_gateway", "_host"):
        sources.update({f"{program.PACKAGE}/{path.relative_to(root)}": path.read_bytes() for path in (root / package).rglob("*.py")})
    if for_windows:
        return {**sources, **{f"{program.PACKAGE}/_windows/{path.name}": path.read_bytes() for path in (root / "_windows").glob("*.*")}}
    return {name: source for name, source in sources.items() if "/_host/windows/" not in name}


@functools.cache
def program_archive(for_windows: bool = False) -> Archive:
    sources = program_sources(for_windows)
    return Archive(program.sources_digest(sources), lambda stream: stream.write(program.pack(sources)))
