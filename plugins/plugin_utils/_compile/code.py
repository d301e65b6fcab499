"""An agent's code, as the archive that travels to a host."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from ...module_utils._engine import trees
from ...module_utils._engine.paths import is_within
from ...module_utils._engine.windows_paths import name_fault
from .._policy.bounds import MOST_CODE_BYTES, MOST_CODE_FILES

# History may hold credentials, and caches would restart the service for nothing.
SKIPPED = (".git", "__pycache__")


@dataclass(frozen=True)
class Archive:
    digest: str
    write: Callable[[IO[bytes]], object]


def code_archive(folder: str, inventories: list[str], for_windows: bool = False) -> Archive:
    """Raises ValueError with the fault and the remedy."""
    if not os.path.isdir(folder):
        raise ValueError(f"is not a folder on the controller (looked for {folder}). Correct it, or set sandbox_root")
    if any(is_within(os.path.realpath(inventory), folder) for inventory in inventories):
        raise ValueError("holds your inventory, which the agent could then read. Move the code to a folder of its own")
    try:
        entries, size = [], 0
        for entry in trees.walk(folder, SKIPPED):
            _check(entry)
            entries.append(entry)
            size += entry.found.st_size
            if len(entries) > MOST_CODE_FILES or size > MOST_CODE_BYTES:
                bound = f"{MOST_CODE_BYTES >> 30} GiB" if size > MOST_CODE_BYTES else f"{MOST_CODE_FILES} files and folders"
                raise ValueError(f"holds more than the {bound} allowed. Put the bulk on the host by other means, and list it in files.read")
        if for_windows:
            entries = _for_windows(entries)
        return Archive(trees.digest(entries), functools.partial(trees.pack, entries))
    except OSError as error:
        raise ValueError(f"cannot be read: {error}") from None


def _for_windows(entries: list[trees.Entry]) -> list[trees.Entry]:
    seen: dict[str, str] = {}
    for entry in entries:
        if entry.mode == trees.LINK:
            raise ValueError(f"holds the link {entry.name!r}, which is not copied to Windows. Copy its target in instead")
        if fault := name_fault(os.path.basename(entry.name)):
            raise ValueError(f"holds {entry.name!r}, which {fault}")
        if seen.setdefault(entry.name.lower(), entry.name) != entry.name:
            raise ValueError(f"holds {seen[entry.name.lower()]!r} and {entry.name!r}, which are one name on Windows. Rename one")
    return trees.without_execute_bits(entries)


def _check(entry: trees.Entry) -> None:
    if not entry.mode:
        raise ValueError(f"holds {entry.name!r}, which is not a file, a folder or a link. Remove it")
    if re.search("[\ud800-\udfff]", entry.name):
        raise ValueError(f"holds {entry.name!r}, whose name is not UTF-8. Rename it")
    if entry.mode == trees.LINK:
        target = os.path.normpath(os.path.join(os.path.dirname(entry.name), os.readlink(entry.path)))
        if is_within(target, ".."):
            raise ValueError(f"holds the link {entry.name!r}, which leads out of the folder. Copy its target in instead")
