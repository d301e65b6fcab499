"""Builds the program in powershell/GitWrapper.cs on the host. Most programs would find only an .exe."""

from __future__ import annotations

import contextlib
import hashlib
import ntpath
import os

from ..._engine.reconcile import Resource, State
from ..._system.files import make_folders, read_text, unlink, write_atomically
from .privileged import powershell
from .privileged.folders import delete_tree


class GitWrapper(Resource):
    def __init__(self, path: str) -> None:
        self.key, self._digest_file = path, f"{path}.source"
        self._source = powershell.source_of("GitWrapper.cs")

    def observe(self) -> State | None:
        if not os.path.isdir(ntpath.dirname(self.key)):
            return None
        is_built = os.path.exists(self.key) and os.path.exists(self._digest_file)
        return {"source": read_text(self._digest_file) if is_built else None}

    def desired(self) -> State:
        return {"source": hashlib.sha256(self._source.encode()).hexdigest()}

    def apply(self, before: State | None) -> None:
        make_folders(ntpath.dirname(self.key))
        # A program that is running can be renamed, but not replaced.
        with contextlib.suppress(FileNotFoundError):
            os.replace(self.key, f"{self.key}.old")
        powershell.ask("New-AgentProgram", {"path": self.key, "source": self._source})
        write_atomically(self._digest_file, self.desired()["source"].encode(), 0o644)
        with contextlib.suppress(PermissionError):
            unlink(f"{self.key}.old")

    def remove(self) -> None:
        delete_tree(ntpath.dirname(self.key))
