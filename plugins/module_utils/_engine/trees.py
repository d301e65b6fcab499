"""Root-owned, read-only copies of a folder, named by the digest of what they hold."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Callable

from .._model.archives import EXECUTABLE, FOLDER, LINK, PLAIN, Entry, digest, read_chunks, walk
from .._model.errors import SandboxError
from .agent_folders import delete_tree
from .reconcile import Resource, State

# For more files than this, one sync of the whole system is quicker.
MOST_FLUSHED_SINGLY = 64

OpenArchive = Callable[[str], zipfile.ZipFile]


def unpack(archive: zipfile.ZipFile, folder: str) -> None:
    made = {""}
    for member in archive.infolist():
        parent, name = os.path.split(member.filename)
        if parent not in made or name in ("", ".", ".."):
            raise SandboxError(f"The archive's entry {member.filename!r} lies outside its folder.")
        path, mode = os.path.join(folder, member.filename), member.external_attr >> 16
        if mode == LINK:
            os.symlink(os.fsdecode(archive.read(member)), path)
            continue
        if mode == FOLDER:
            os.mkdir(path)
            made.add(member.filename)
        else:
            with archive.open(member) as source, open(path, "xb") as target:
                target.writelines(read_chunks(source))
        os.chmod(path, mode & 0o755)


class Tree(Resource):
    def __init__(self, path: str, archive: str, open_archive: OpenArchive) -> None:
        self.key = self.path = path
        self.archive = archive
        self.open_archive = open_archive
        self._partial = f"{path}.partial"

    def observe(self) -> State | None:
        if not os.path.isdir(self.path):
            return None
        entries = list(walk(self.path))
        everything = [Entry("", self.path, os.lstat(self.path)), *entries]
        # On macOS a link has a mode of its own, which says nothing about who can change it.
        root_only = all(entry.found.st_uid == 0 and entry.mode in (entry.found.st_mode, LINK) for entry in everything)
        return {"digest": digest(entries), "writable by root alone": root_only}

    def desired(self) -> State:
        return {"digest": self.archive, "writable by root alone": True}

    def apply(self, before: State | None) -> None:
        try:
            self.remove_partial()
            os.mkdir(self._partial)
            os.chmod(self._partial, 0o755)
            unpack(self.open_archive(self.archive), self._partial)
            if digest(entries := list(walk(self._partial))) != self.archive:
                raise SandboxError("The code changed while it was being sent. Run the deploy again.")
            _flush([entry.path for entry in entries if entry.mode in (PLAIN, EXECUTABLE)])
            _clear(self.path)
            os.rename(self._partial, self.path)
        finally:
            self.remove_partial()

    def remove_partial(self) -> None:
        _clear(self._partial)

    def remove(self) -> None:
        delete_tree(self.path)


def _flush(files: list[str]) -> None:
    # Without this, a power cut could leave the plan in force with empty files.
    if len(files) > MOST_FLUSHED_SINGLY and hasattr(os, "sync"):
        os.sync()
        return
    for path in files:
        with open(path, "rb+") as stream:
            os.fsync(stream.fileno())


def _clear(path: str) -> None:
    if os.path.lexists(path):
        delete_tree(path)
