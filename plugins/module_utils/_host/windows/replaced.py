"""Hides a path again once its file has been replaced, as many editors do on saving. Entries belong to the old file."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

from ..._engine.errors import SandboxError
from ..manifest import Manifest
from .access import Access
from .specs import Spec

PAUSE_SECONDS = 1


def hide_replaced(specs: Iterable[Spec], rights_of: Callable[[], AbstractContextManager[None]]) -> None:
    for spec in specs:
        if spec["kind"] == "access" and "hide" in spec["modes"] and os.path.exists(spec["path"]):
            access = Access(spec["path"], spec["trustees"], spec["modes"], rights_of)
            # The editor may be in the middle of saving. The next round tries again.
            with contextlib.suppress(SandboxError, OSError):
                # Only a path with no entries at all: any other difference may be a deploy's work in progress.
                if access.observe() is None:
                    access.apply(None)


def hide_replaced_in_plans(agents: Iterable[str]) -> None:
    for agent in agents:
        # A manifest that cannot be read fails verify, and must not end the watch over the other agents.
        with contextlib.suppress(SandboxError, OSError):
            if plan := Manifest(agent).current:
                hide_replaced(plan["prepare"], contextlib.nullcontext)
