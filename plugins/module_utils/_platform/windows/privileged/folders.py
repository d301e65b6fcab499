"""The folders that this collection makes. Each has an exact ACL, and inherits nothing."""

from __future__ import annotations

import ntpath
import os
import shutil
import stat
from collections.abc import Callable

from ...._engine.reconcile import Resource, State
from ...._model.windows import sddl
from ...._system.files import remove_if_empty
from ...._system.portable import is_link
from ...._system.windows import security
from ...._system.windows.host import PASSAGE, descriptor_of
from .access import describe_entries, sids_of


def delete_tree(path: str) -> None:
    """Delete a file or a folder with all in it, following no link and no junction."""

    def try_again(delete: Callable[[str], object], path: str, _error: object) -> None:
        if not is_link(os.lstat(path)):
            os.chmod(path, stat.S_IWRITE)
        delete(path)

    if os.path.lexists(path):
        if is_link(os.lstat(path)) or not os.path.isdir(path):
            os.unlink(path)
        else:
            shutil.rmtree(security.LONG_PATH_PREFIX + path, onerror=try_again)


def private_acl(trustees: list[str], rights: int) -> str:
    return sddl.private(*(sddl.Entry(True, sddl.INHERITED_BY_ALL, rights, sid) for sid in sids_of(trustees)))


def _folder_state(descriptor: sddl.Descriptor) -> State:
    # Windows gives some SIDs back as two letters, such as DU for Domain Users.
    entries = [
        entry._replace(sid=security.sid_of_alias(entry.sid)) if entry.sid.isupper() and len(entry.sid) == 2 else entry
        for entry in descriptor.entries
    ]
    return {"owner": descriptor.owner, "inherits": not descriptor.is_protected, "entries": describe_entries(entries)}


class Folder(Resource):
    def __init__(self, path: str) -> None:
        self.key = self.path = ntpath.normpath(path)

    def sddl(self) -> str:
        return PASSAGE

    def observe(self) -> State | None:
        if not os.path.lexists(self.path):
            return None
        if is_link(os.lstat(self.path)) or not os.path.isdir(self.path):
            return {"type": "not a folder"}
        return _folder_state(descriptor_of(self.path))

    def desired(self) -> State:
        return _folder_state(sddl.Descriptor(self.sddl()))

    def apply(self, before: State | None) -> None:
        if before and "type" not in before:
            self._protect(self.sddl())
        else:
            delete_tree(self.path)
            security.make_folder(self.path, self.sddl())

    def _protect(self, text: str) -> None:
        with security.Secured(self.path, change_dacl=True, change_owner=True) as secured:
            secured.write(text, protect=True)

    def removed(self) -> State | None:
        return self.observe() if os.path.isdir(self.path) and os.listdir(self.path) else None

    def remove(self) -> None:
        remove_if_empty(self.path)


class AgentFolder(Folder):
    """Removal leaves the content to administrators, or deletes it with `purge`."""

    def __init__(self, path: str, trustees: list[str] | None = None, purge: bool = False, **_posix_owner: int) -> None:
        super().__init__(path)
        self._trustees, self._purge = trustees or [], purge

    def sddl(self) -> str:
        return private_acl(self._trustees, sddl.MODIFY)

    def removed(self) -> State | None:
        return None if self._purge else _folder_state(sddl.Descriptor(sddl.private()))

    def remove(self) -> None:
        if self._purge or is_link(os.lstat(self.path)):
            delete_tree(self.path)
        else:
            self._protect(sddl.private())
