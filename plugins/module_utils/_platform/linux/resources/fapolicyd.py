"""Has fapolicyd trust our program. It lets people run only what a package, or its own list, vouches for."""

from __future__ import annotations

import hashlib
import os
import re

from ...._engine.program import Program
from ...._engine.reconcile import State
from ...._model import layout
from ...._model.facts import FapolicydFacts
from ...._system.commands import run
from ...._system.files import read_text, unlink, write_atomically

SETTINGS = "/etc/fapolicyd/fapolicyd.conf"
TRUST_FOLDER = "/etc/fapolicyd/trust.d"
TRUST_FILE = f"{TRUST_FOLDER}/agent-sandbox"


def is_running() -> bool:
    return run("systemctl", "is-active", "--quiet", "fapolicyd.service", check=False).returncode == 0


def describe() -> FapolicydFacts | None:
    """Return None unless fapolicyd is enforcing."""
    if not os.path.exists(SETTINGS) or not is_running():
        return None
    settings = dict(re.findall(r"^\s*(\w+)\s*=\s*(\S+)", read_text(SETTINGS), re.MULTILINE))
    if settings.get("permissive") == "1":
        return None
    return {
        "reads_trust_files": "file" in settings.get("trust", "file").split(","),
        "watches_sandboxes": settings.get("allow_filesystem_mark") == "1",
    }


class TrustedProgram(Program):
    """The program and its trust entries are one resource, since the entries name the size and hash of the file."""

    def observe(self) -> State | None:
        state = super().observe()
        if state and state["type"] == "file" and os.path.isdir(TRUST_FOLDER):
            state["trusted by fapolicyd"] = os.path.exists(TRUST_FILE) and read_text(TRUST_FILE) == _entries()
        return state

    def desired(self) -> State:
        return {**super().desired(), **({"trusted by fapolicyd": True} if os.path.isdir(TRUST_FOLDER) else {})}

    def apply(self, before: State | None) -> None:
        super().apply(before)
        if os.path.isdir(TRUST_FOLDER):
            write_atomically(TRUST_FILE, _entries().encode(), 0o644)
            _reload()

    def remove(self) -> None:
        if os.path.exists(TRUST_FILE):
            unlink(TRUST_FILE)
            _reload()
        super().remove()


def _entries() -> str:
    """fapolicyd goes by the path that the opening process sees, and a sandbox has the program in another place."""
    with open(layout.PROGRAM, "rb") as file:
        content = file.read()
    identity = f"{len(content)} {hashlib.sha256(content).hexdigest()}"
    return f"# Managed by aiagent.sandbox.\n{layout.PROGRAM} {identity}\n{layout.INSIDE_PROGRAM} {identity}\n"


def _reload() -> None:
    # A daemon that is not running reads the file at its next start.
    if is_running():
        run("fapolicyd-cli", "--update")
