"""An agent's code, as the archive that travels to a host."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from ansible import constants

from ...module_utils._model import archives
from ...module_utils._model.paths import is_within
from ...module_utils._model.windows.paths import name_error
from .._policy.bounds import MAX_CODE_BYTES, MAX_CODE_FILES
from .secret_copies import Secrets, find_copy

# History may hold credentials, and caches would restart the service for nothing.
SKIPPED = (".git", "__pycache__")
# Ansible does not enter these when it searches a folder for inventory.
NOT_INVENTORY = (r"^\.", "^(host_vars|group_vars|vars_plugins)$")


@dataclass(frozen=True)
class Archive:
    digest: str
    write: Callable[[IO[bytes]], object]


def code_archive(
    folder: str, inventories: list[str], for_windows: bool = False, keys: Secrets | None = None
) -> Archive:
    """Raise ValueError with the cause and the fix if the folder cannot be deployed, or a file holds one of `keys`."""
    if not os.path.isdir(folder):
        raise ValueError(f"is not a folder on the controller (looked for {folder}). Correct it, or set sandbox_root")
    if any(is_within(os.path.realpath(inventory), folder) for inventory in inventories):
        raise ValueError("holds your inventory, which the agent could then read. Move the code to a folder of its own")
    if any(is_read_as_inventory(folder, inventory) for inventory in inventories):
        raise ValueError(
            "lies in an inventory folder, where Ansible reads the agent's files as inventory and runs the executable "
            "ones on the controller, unconfined. Move the code out, or give -i the hosts file"
        )
    try:
        entries = _checked_entries(folder)
        for entry in entries:
            if name := find_copy(entry.chunks(), keys or {}):
                raise ValueError(
                    f"holds {name} in the file {entry.name!r}, where the agent could read it. "
                    "Take it out: the agent gets a placeholder in the credential's variable"
                )
        if for_windows:
            entries = _for_windows(entries)
        return Archive(archives.digest(entries), functools.partial(archives.pack, entries))
    except OSError as error:
        raise ValueError(f"cannot be read: {error}") from None


def _checked_entries(folder: str) -> list[archives.Entry]:
    entries, size = [], 0
    for entry in archives.walk(folder, SKIPPED):
        _check(entry)
        entries.append(entry)
        size += entry.found.st_size
        if len(entries) > MAX_CODE_FILES or size > MAX_CODE_BYTES:
            bound = f"{MAX_CODE_BYTES >> 30} GiB" if size > MAX_CODE_BYTES else f"{MAX_CODE_FILES} files and folders"
            fix = "Put the bulk on the host by other means, and list it in files.read"
            raise ValueError(f"holds more than the {bound} allowed. {fix}")
    return entries


def is_read_as_inventory(folder: str, inventory: str) -> bool:
    """Return True if Ansible comes to `folder` when it is given `inventory`."""
    if not is_within(folder, inventory):
        return False
    ignored = (*NOT_INVENTORY, *constants.INVENTORY_IGNORE_PATTERNS)
    names = folder[len(inventory) :].split("/")
    return not any(re.search(pattern, name) for pattern in ignored for name in names if name)


def _for_windows(entries: list[archives.Entry]) -> list[archives.Entry]:
    seen: dict[str, str] = {}
    for entry in entries:
        name = entry.name
        if entry.mode == archives.LINK:
            raise ValueError(f"holds the link {name!r}, which is not copied to Windows. Copy its target in instead")
        if error := name_error(os.path.basename(name)):
            raise ValueError(f"holds {name!r}, which {error}")
        if (first := seen.setdefault(name.lower(), name)) != name:
            raise ValueError(f"holds {first!r} and {name!r}, which are one name on Windows. Rename one")
    return archives.without_execute_bits(entries)


def _check(entry: archives.Entry) -> None:
    if not entry.mode:
        raise ValueError(f"holds {entry.name!r}, which is not a file, a folder or a link. Remove it")
    if re.search("[\ud800-\udfff]", entry.name):
        raise ValueError(f"holds {entry.name!r}, whose name is not UTF-8. Rename it")
    if entry.mode == archives.LINK:
        target = os.path.normpath(os.path.join(os.path.dirname(entry.name), os.readlink(entry.path)))
        if is_within(target, ".."):
            raise ValueError(
                f"holds the link {entry.name!r}, which leads out of the folder. Copy its target in instead"
            )
