"""What travels to a host as archives: agents' code, and the agent-sandbox program."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ...module_utils._engine import trees
from ...module_utils._engine.paths import is_within
from ...module_utils._host import program

# History may hold credentials, and caches would restart the service for nothing.
SKIPPED = (".git", "__pycache__")
MAIN = f"from {program.PACKAGE}._host.main import main\n\nraise SystemExit(main())\n"


@dataclass(frozen=True)
class Archive:
    digest: str
    write: Callable[[IO[bytes]], object]


@functools.cache
def program_archive() -> Archive:
    sources = {"__main__.py": MAIN.encode(), f"{program.PACKAGE}/__init__.py": b""}
    root = Path(program.__file__).parent.parent
    for package in ("_checkout", "_engine", "_gateway", "_host"):
        sources.update({f"{program.PACKAGE}/{path.relative_to(root)}": path.read_bytes() for path in (root / package).rglob("*.py")})
    return Archive(program.sources_digest(sources), lambda stream: stream.write(program.pack(sources)))


def code_archive(folder: str, inventories: list[str]) -> Archive:
    """Raises ValueError with the fault and the remedy."""
    if not os.path.isdir(folder):
        raise ValueError(f"is not a folder on the controller (looked for {folder}). Correct it, or set sandbox_root")
    if any(is_within(os.path.realpath(inventory), folder) for inventory in inventories):
        raise ValueError("holds your inventory, which the agent could then read. Move the code to a folder of its own")
    try:
        entries = list(trees.walk(folder, SKIPPED))
        for entry in entries:
            _check(entry)
        return Archive(trees.digest(entries), functools.partial(trees.pack, entries))
    except OSError as error:
        raise ValueError(f"cannot be read: {error}") from None


def _check(entry: trees.Entry) -> None:
    if not entry.mode:
        raise ValueError(f"holds {entry.name!r}, which is not a file, a folder or a link. Remove it")
    if any("\ud800" <= character <= "\udfff" for character in entry.name):
        raise ValueError(f"holds {entry.name!r}, whose name is not UTF-8. Rename it")
    if entry.mode == trees.LINK:
        target = os.path.normpath(os.path.join(os.path.dirname(entry.name), os.readlink(entry.path)))
        if is_within(target, ".."):
            raise ValueError(f"holds the link {entry.name!r}, which leads out of the folder. Copy its target in instead")
