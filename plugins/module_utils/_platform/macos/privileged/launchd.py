"""launchd's system jobs. Apple promises nothing about the text of `launchctl print`, so only its status is used."""

from __future__ import annotations

import plistlib
import re
import time

from ...._engine.files import File
from ...._engine.reconcile import State
from ...._model.errors import SandboxError
from ...._model.macos.layout import plist_path
from ...._system.commands import output, run
from ...._system.files import unlink

UNLOAD_SECONDS = 30


def is_loaded(label: str) -> bool:
    return not run("launchctl", "print", f"system/{label}", check=False).returncode


def _is_disabled(label: str) -> bool:
    return bool(re.search(rf'"{re.escape(label)}" => (disabled|true)', output("launchctl", "print-disabled", "system")))


def load(label: str) -> None:
    run("launchctl", "bootstrap", "system", plist_path(label))


def unload(label: str) -> None:
    """Wait for the job to go, since bootout can return before it has."""
    run("launchctl", "bootout", f"system/{label}", check=False)
    deadline = time.monotonic() + UNLOAD_SECONDS
    while is_loaded(label):
        if time.monotonic() > deadline:
            raise SandboxError(f"launchd does not let go of {label}. See: launchctl print system/{label}")
        time.sleep(0.05)


class Job(File):
    def __init__(self, label: str, content: str, loaded: bool) -> None:
        super().__init__(plist_path(label), content)
        self.label, self._must_be_loaded = label, loaded

    def observe(self) -> State | None:
        state = super().observe()
        if not state:
            return {"loaded": True} if is_loaded(self.label) else None
        state["disabled"] = _is_disabled(self.label)
        if self._must_be_loaded:
            state["loaded"] = is_loaded(self.label)
        return state

    def desired(self) -> State:
        return {**super().desired(), "disabled": False, **({"loaded": True} if self._must_be_loaded else {})}

    def apply(self, before: State | None) -> None:
        # First, so that a deploy that is cut short leaves no old job behind a file that looks right.
        unload(self.label)
        super().apply(before)
        if _is_disabled(self.label):
            run("launchctl", "enable", f"system/{self.label}")
        if self._must_be_loaded:
            load(self.label)

    def remove(self) -> None:
        unload(self.label)
        for sockets in plistlib.loads(self.content.encode()).get("Sockets", {}).values():
            if "SockPathName" in sockets:
                unlink(sockets["SockPathName"])
        super().remove()
