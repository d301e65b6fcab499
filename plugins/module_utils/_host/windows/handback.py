"""Ends a loan, file by file. Handing entries down as SYSTEM would also put the person's own on files that are not theirs."""

from __future__ import annotations

import contextlib
import glob
import os
from collections.abc import Iterator

from ..._checkout.system import is_link
from ..._engine.files import unlink
from .. import layout
from ..ledger import read_record
from . import sddl
from .access import resolved
from .host import descriptor_of
from .specs import RULES
from .win32 import security


def record_path(instance: str) -> str:
    return f"{layout.agent_folder(layout.agent_of(instance))}/loan.{instance}.json"


def take_all_back(agent: str) -> None:
    for record in glob.glob(f"{glob.escape(layout.agent_folder(agent))}/loan.*.json"):
        take_back(record)


def take_back(record: str) -> None:
    for spec in reversed(read_record(record).get("lent", {}).values()):
        is_inherited = any(inherited for mode in spec["modes"] for _allows, inherited, _rights in RULES[mode])
        with contextlib.suppress(OSError):
            sids, owner = resolved(spec["trustees"]), descriptor_of(spec["path"]).owner
            for path in _tree(spec["path"]) if is_inherited else [spec["path"]]:
                with contextlib.suppress(OSError):
                    _clear(path, sids, owner if "write" in spec["modes"] else None)
    unlink(record)


def _tree(top: str) -> Iterator[str]:
    pending = [top]
    while pending:
        yield (path := pending.pop())
        with contextlib.suppress(OSError), os.scandir(security.LONG_PATH_PREFIX + path) as entries:
            pending += [f"{path}\\{entry.name}" for entry in entries if not is_link(entry.stat(follow_symlinks=False))]


def _clear(path: str, sids: list[str], heir: str | None) -> None:
    """An owner may always rewrite the list, so what the agent made goes to `heir`, without the entries that the agent gave it."""
    with security.Secured(path, change_dacl=True, change_owner=True) as secured:
        found = sddl.Descriptor(secured.read())
        if heir and found.owner == sids[0]:
            inherited = [entry for entry in found.entries if entry.has("ID") and entry.sid not in sids]
            entries = inherited or [sddl.Entry(True, sddl.INHERITED_BY_ALL * os.path.isdir(path), sddl.FULL, heir)]
            secured.write_here("D:AI" + "".join(map(str, entries)), heir)
        elif ours := [entry for entry in found.entries if entry.sid in sids]:
            secured.write_here(found.edited([], ours))
