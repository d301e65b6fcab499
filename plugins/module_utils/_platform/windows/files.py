"""The files that a deploy installs: an agent's code, the program, secrets and Python. Each has its folder's ACL."""

from __future__ import annotations

import ntpath
import os
import shutil
import sys

from ..._engine import trees
from ..._engine.reconcile import Resource, State
from ..._model import archives
from ..._model.errors import SandboxError
from ..._model.host import HOST
from ..._model.windows import sddl
from ..._system.files import make_folders
from ..._system.portable import is_link
from ..._system.windows.host import FOLDERS, descriptor_of
from ..._system.windows.root_store import read_roots
from .privileged.folders import Folder, delete_tree, private_acl
from .privileged.user_sids import user_sid


def _untrusted_holders(path: str, rights: int) -> list[str]:
    return descriptor_of(path).untrusted_holders(rights)


class Tree(Folder):
    def __init__(self, path: str, archive: str, trustees: list[str], open_archive: trees.OpenArchive) -> None:
        super().__init__(path)
        self._archive, self._trustees, self._open_archive = archive, trustees, open_archive

    def _readers(self) -> list[str]:
        """For Windows Sandbox these are the users, who may be a domain's."""
        return [each if each.startswith("S-1-") else user_sid(each) or each for each in self._trustees]

    def sddl(self) -> str:
        return private_acl(self._readers(), sddl.READ)

    def observe(self) -> State | None:
        state = super().observe()
        if not state or "type" in state:
            return state
        entries = archives.without_execute_bits(archives.walk(self.path))
        paths = [entry.path for entry in entries]
        sealed = not any(is_link(os.lstat(path)) or _untrusted_holders(path, sddl.ANY_CHANGE) for path in paths)
        return {**state, "digest": archives.digest(entries), "writable by administrators alone": sealed}

    def desired(self) -> State:
        return {**super().desired(), "digest": self._archive, "writable by administrators alone": True}

    def apply(self, before: State | None) -> None:
        if unknown := [name for name in self._readers() if not name.startswith("S-1-")]:
            raise SandboxError(f"users: this host knows no account or group {unknown[0]}. Correct the name.")
        if before and before.get("digest") == self._archive and before["writable by administrators alone"]:
            self._protect(self.sddl())
            return
        # Unpacked in place, since Windows cannot rename a folder that is open. Nothing runs it before its proof.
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


class ReadableFolder(Folder):
    def __init__(self, path: str, trustees: list[str]) -> None:
        super().__init__(path)
        self._trustees = trustees

    def sddl(self) -> str:
        return private_acl(self._trustees, sddl.READ)


def read_root_store() -> bytes:
    return "".join(read_roots()).encode()


class AclFile(Resource):
    """One of the engine's files, judged by its ACL instead of its owner and mode."""

    def __init__(self, file: Resource, is_secret: bool = False) -> None:
        self.key, self._file = ntpath.normpath(file.key), file
        self._field, self._rights = ("open to", sddl.ANY_USE) if is_secret else ("changeable by", sddl.ANY_CHANGE)

    def _translated(self, state: State, holders: list[str]) -> State:
        portable = {field: value for field, value in state.items() if field not in ("owner", "mode")}
        return {**portable, self._field: holders}

    def observe(self) -> State | None:
        state = self._file.observe()
        return self._translated(state, _untrusted_holders(self.key, self._rights)) if state else None

    def desired(self) -> State:
        return self._translated(self._file.desired(), [])

    def apply(self, before: State | None) -> None:
        self._file.apply(before)

    def remove_partial(self) -> None:
        self._file.remove_partial()

    def remove(self) -> None:
        self._file.remove()


class Python(Resource):
    """The Python that SYSTEM runs. If the controller sent it, it is running now, and installs a copy of itself."""

    def __init__(self, path: str) -> None:
        self.key, self._folder = path, ntpath.dirname(path)

    def observe(self) -> State | None:
        if not os.path.exists(self.key):
            return None
        holders = {sid for path in (self.key, self._folder) for sid in _untrusted_holders(path, sddl.ANY_CHANGE)}
        return {"changeable by": sorted(holders)}

    def desired(self) -> State:
        return {"changeable by": []}

    def apply(self, before: State | None) -> None:
        if before or self.key != FOLDERS.own_python:
            problem = f"SYSTEM must run {self.key}, but it is gone, or others than administrators can change it."
            raise SandboxError(f"{problem} Take their rights away.")
        partial = f"{self._folder}.partial"
        for folder in (partial, self._folder):
            delete_tree(folder)
        make_folders(ntpath.dirname(HOST.program))
        shutil.copytree(ntpath.dirname(sys.executable), partial, copy_function=shutil.copyfile)
        os.rename(partial, self._folder)

    def removed(self) -> State | None:
        """A running Python cannot delete itself. HostProgram.psm1 does that, once the program has gone."""
        return self.observe()

    def remove(self) -> None:
        raise SandboxError(f"{self.key} is in use.")
