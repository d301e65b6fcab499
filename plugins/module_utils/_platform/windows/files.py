"""Our own files and folders. Each folder has an exact list and inherits nothing; a file has its folder's."""

from __future__ import annotations

import ntpath
import os
import shutil
import sys
from collections.abc import Callable
from typing import Any

from ..._engine import files, program, trees
from ..._engine.reconcile import Resource, State
from ..._model import archives
from ..._model.errors import SandboxError
from ..._model.host import HOST
from ..._model.windows import sddl
from ..._system.files import make_folders
from ..._system.portable import is_link
from ..._system.windows.host import FOLDERS, descriptor_of
from .privileged.access import resolved
from .privileged.folders import AgentFolder, Folder, delete_tree, private_acl


def _strangers(path: str, rights: int) -> list[str]:
    return descriptor_of(path).untrusted_holders(rights)


class Tree(Folder):
    def __init__(self, path: str, archive: str, trustees: list[str], open_archive: trees.OpenArchive) -> None:
        super().__init__(path)
        self._archive, self._trustees, self._open_archive = archive, trustees, open_archive

    def sddl(self) -> str:
        return private_acl(self._trustees, sddl.READ)

    def observe(self) -> State | None:
        state = super().observe()
        if not state or "type" in state:
            return state
        entries = archives.without_execute_bits(archives.walk(self.path))
        sealed = not any(is_link(os.lstat(entry.path)) or _strangers(entry.path, sddl.ANY_CHANGE) for entry in entries)
        return {**state, "digest": archives.digest(entries), "writable by administrators alone": sealed}

    def desired(self) -> State:
        return {**super().desired(), "digest": self._archive, "writable by administrators alone": True}

    def apply(self, before: State | None) -> None:
        if unknown := [name for name in resolved(self._trustees) if not name.startswith("S-1-")]:
            raise SandboxError(f"users: this host knows no account or group {unknown[0]}. Correct the name.")
        if before and before.get("digest") == self._archive and before["writable by administrators alone"]:
            self._protect(self.sddl())
            return
        # In place: Windows renames no folder that a process has open. No plan starts from it before its proof.
        super().apply(before)
        for name in os.listdir(self.path):
            delete_tree(ntpath.join(self.path, name))
        trees.unpack(self._open_archive(self._archive), self.path)
        if archives.digest(archives.without_execute_bits(archives.walk(self.path))) != self._archive:
            raise SandboxError("The code changed while it was being sent. Run the deploy again.")

    def removed(self) -> State | None:
        return None

    def remove(self) -> None:
        delete_tree(self.path)


class ByList(Resource):
    """One of the engine's files, judged by its access control list in place of its owner and mode."""

    def __init__(self, file: Resource, is_secret: bool = False) -> None:
        self.key, self._file = ntpath.normpath(file.key), file
        self._field, self._rights = ("open to", sddl.ANY_USE) if is_secret else ("changeable by", sddl.ANY_CHANGE)

    def _translated(self, state: State, untrusted_holders: list[str]) -> State:
        return {
            **{field: value for field, value in state.items() if field not in ("owner", "mode")},
            self._field: untrusted_holders,
        }

    def observe(self) -> State | None:
        state = self._file.observe()
        return state and self._translated(state, _strangers(self.key, self._rights))

    def desired(self) -> State:
        return self._translated(self._file.desired(), [])

    def apply(self, before: State | None) -> None:
        self._file.apply(before)

    def clear_draft(self) -> None:
        self._file.clear_draft()

    def remove(self) -> None:
        self._file.remove()


def file_kinds(builder: Any) -> dict[str, Callable[..., Resource]]:
    return {
        "agent_directory": AgentFolder,
        "directory": Folder,
        "file": lambda path, content: ByList(files.File(path, content)),
        "program": lambda archive: ByList(program.Program(archive, builder.open_archive)),
        "python": Python,
        "random_file": lambda path: ByList(files.RandomFile(path), is_secret=True),
        "secrets": lambda agent, store: ByList(builder.secret_file(agent, store), is_secret=True),
        "tree": lambda **spec: Tree(**spec, open_archive=builder.open_archive),
    }


class Python(Resource):
    """The one that SYSTEM runs. If the controller sent it, it is running now, and installs a copy of itself."""

    def __init__(self, path: str) -> None:
        self.key, self._folder = path, ntpath.dirname(path)

    def observe(self) -> State | None:
        if not os.path.exists(self.key):
            return None
        return {
            "changeable by": sorted(
                {sid for path in (self.key, self._folder) for sid in _strangers(path, sddl.ANY_CHANGE)}
            )
        }

    def desired(self) -> State:
        return {"changeable by": []}

    def apply(self, before: State | None) -> None:
        if before or self.key != FOLDERS.own_python:
            raise SandboxError(
                f"SYSTEM must run {self.key}, but it is gone, or others than administrators can change it. Take their rights away."
            )
        partial = f"{self._folder}.partial"
        for folder in (partial, self._folder):
            delete_tree(folder)
        make_folders(ntpath.dirname(HOST.program))
        shutil.copytree(ntpath.dirname(sys.executable), partial, copy_function=shutil.copyfile)
        os.rename(partial, self._folder)

    def removed(self) -> State | None:
        """It cannot delete itself. The module does that, once the program has gone."""
        return self.observe()

    def remove(self) -> None:
        raise SandboxError(f"{self.key} is in use.")
