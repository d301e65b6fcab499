"""Checks that the audit trail is as it was written, and sets a damaged chain aside."""

from __future__ import annotations

import contextlib
import json
import os
import time

from .._model import layout
from .._model.results import CheckResult
from .._state.audit import OPEN_SUFFIX, record_events
from .._state.audit_chain import Chain, Head, heads_file, line_of, locked, read_heads
from .._state.state_file import DamagedRecord
from .._status.audit import all_chains

CONTROL = "audit.trail"
HEADS = "heads"


def check_private() -> CheckResult:
    """On Windows, the folder has the state folder's rights, which `files.private` checks."""
    with locked():
        found = os.lstat(layout.audit_folder())
    is_private = os.name == "nt" or (found.st_uid == 0 and found.st_mode & 0o077 == 0)
    claim = "only root can open the audit trail"
    return CheckResult(CONTROL, is_private, claim, f"others than root can open {layout.audit_folder()}")


def check_chains() -> list[CheckResult]:
    claim = "each record of the audit trail has the hash of the one before"
    found = [CheckResult(CONTROL, False, claim, problem) for problem in damage().values()]
    return found or [CheckResult(CONTROL, True, claim, "")]


def damage() -> dict[str, str]:
    """Return what is wrong with each damaged chain."""
    try:
        # The heads come first. A run that ends meanwhile only makes its chain longer than its head.
        heads = read_heads()
    except DamagedRecord:
        return {HEADS: f"{heads_file().path} is damaged"}
    names = sorted({*heads, *(chain.name for chain in all_chains())})
    problems = {name: _problem(Chain(name), heads.get(name)) for name in names}
    # Its oldest segment may have expired meanwhile.
    with locked():
        problems = {name: _problem(Chain(name), read_heads().get(name)) for name in names if problems[name]}
    return {name: f"in {Chain(name).folder}, {problem}" for name, problem in problems.items() if problem}


def _problem(chain: Chain, head: Head | None) -> str | None:
    first = head["first"] if head else 1
    wanted, previous = first, None
    for segment in chain.files():
        lines = []
        with contextlib.suppress(FileNotFoundError):
            lines = chain.read(segment).splitlines(keepends=True)
        for line in lines:
            try:
                record = json.loads(line)
                own_hash, number, follows = record.pop("hash"), record["number"], record["previous"]
                if line_of(record) != line or record["chain"] != chain.name:
                    return f"record {wanted} was changed"
                if number < first:
                    # It has expired, and a crash came before it was deleted.
                    continue
            except (ValueError, KeyError, TypeError, AttributeError):
                return f"record {wanted} was changed"
            if number != wanted:
                return f"record {wanted} is missing"
            if previous not in (None, follows):
                return f"record {wanted - 1} was replaced"
            if head and number == head["last"] and own_hash != head["hash"]:
                return f"record {wanted} was replaced"
            wanted, previous = wanted + 1, own_hash
    return f"the records from {wanted} on are missing" if head and wanted <= head["last"] else None


def set_aside(by: str) -> dict[str, str]:
    """Move each damaged chain's records to a folder of their own, so that it begins again. Return the damage."""
    found = damage()
    folder = f"{layout.audit_folder()}/set-aside/{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
    with locked():
        heads = {} if HEADS in found else read_heads()
        # Without their heads, none of the chains can be checked.
        for chain in all_chains() if HEADS in found else map(Chain, found):
            heads.pop(chain.name, None)
            os.makedirs(f"{folder}/{chain.name}", 0o700, exist_ok=True)
            for name in set(chain.files("")) - set(chain.files(OPEN_SUFFIX)):
                os.replace(f"{chain.folder}/{name}", f"{folder}/{chain.name}/{name}")
        if found:
            heads_file().write({"chains": heads})
    if found:
        record_events("set-aside", {"": {"by": by, "folder": folder, "damage": list(found.values())}})
    return found
