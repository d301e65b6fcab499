"""Keeps paths hidden while a run lives. A denial belongs to one file, so a new or replaced file has none."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from ...._state.manifest import Manifest
from .access import Access

# A path, and a function that hides it unless it is hidden already.
Target = tuple[str, Callable[[], None]]
Source = Callable[[], Iterable[Target]]

PAUSE_SECONDS = 1
# After a slow round the pause is this many times as long as the round, so that a large checkout does not fill a core.
PAUSE_FACTOR = 3
# Several agents may hide one file, and each rewrites its whole ACL.
_restoring = threading.Lock()


def listed_paths(agent: str) -> Iterator[Target]:
    """Yield the paths that the agent's deployed plan hides."""
    plan = Manifest(agent).current
    for spec in plan["prepare"] if plan else ():
        if spec["kind"] == "access" and "hide" in spec["modes"] and os.path.exists(spec["path"]):
            yield spec["path"], partial(_restore, Access(spec["path"], spec["trustees"], spec["modes"]))


def _restore(access: Access) -> None:
    # Only a path with no entries at all: any other difference may be a deploy's work in progress.
    with _restoring:
        if access.observe() is None:
            access.apply(None)


def _hide_all(sources: list[Source]) -> dict[str, Exception]:
    """Return what could not be hidden. Every error is caught, since the run must not go on without this thread."""
    failures: dict[str, Exception] = {}
    for source in sources:
        try:
            for path, hide in source():
                try:
                    hide()
                except FileNotFoundError:
                    continue
                except Exception as error:
                    failures[path] = error
        except Exception as error:
            failures["new files"] = error
    return failures


@contextlib.contextmanager
def keeping_hidden(sources: list[Source], end_run: Callable[[], None]) -> Iterator[list[str]]:
    """Yield a list that, once the block has ended, says why the run was ended, if it was."""
    has_ended, reasons = threading.Event(), list[str]()

    def watch() -> None:
        pause, earlier = float(PAUSE_SECONDS), dict[str, Exception]()
        while not has_ended.wait(pause):
            began, failures = time.monotonic(), _hide_all(sources)
            # An editor may be in the middle of saving, so a path gets a second try.
            if lasting := sorted(failures.keys() & earlier.keys()):
                path = lasting[0]
                reasons.append(f"The run was ended, since files.hide could not be applied to {path}: {failures[path]}")
                end_run()
                return
            pause, earlier = max(PAUSE_SECONDS, PAUSE_FACTOR * (time.monotonic() - began)), failures

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield reasons
    finally:
        has_ended.set()
        # Otherwise it could add a denial after the run's entries have been revoked.
        thread.join()
