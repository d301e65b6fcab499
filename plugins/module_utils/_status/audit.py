"""Hands out the audit trail, a file at a time. The caller's own process parses it."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from .._model import layout
from .._model.audit import HOST_CHAIN
from .._model.errors import SandboxError
from .._model.person import Person
from .._state import audit
from .._state.audit_chain import Chain, locked


def all_chains() -> list[Chain]:
    folder = layout.audit_folder()
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return [Chain(name) for name in names if name == HOST_CHAIN or name.startswith(("agent-", "person-"))]


def contents(viewer: Person | None) -> dict[str, Any]:
    """Return each segment with the time of its last record, and the runs that have not joined their chain yet."""
    segments, open_runs = [], []
    for chain in _visible(viewer):
        with locked():
            # The trail must stay readable on a full disk.
            with contextlib.suppress(OSError):
                audit.close_abandoned(chain)
            open_runs += [each.as_record() for each in audit.open_runs(chain) if each.load()]
            segments += [(chain.name, name, os.path.getmtime(f"{chain.folder}/{name}")) for name in chain.files()]
        audit.seal(chain)
    return {"segments": segments, "open": open_runs}


def segment(viewer: Person | None, chain_name: str, name: str) -> dict[str, Any]:
    for chain in _visible(viewer):
        if chain.name == chain_name:
            # It may have expired since it was listed.
            return {"text": chain.read(name).decode(errors="replace") if name in chain.files() else ""}
    raise SandboxError("You can read only your own part of the audit trail.", "not-authorised")


def _visible(viewer: Person | None) -> list[Chain]:
    return [chain for chain in all_chains() if not viewer or chain.name == audit.chain_of("", viewer).name]
