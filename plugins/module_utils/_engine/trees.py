"""Root-owned, read-only copies of a folder, named by the digest of what they hold."""

from __future__ import annotations

import hashlib
import os
import stat
import zipfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple

from .._model.errors import SandboxError
from .agent_folders import delete_tree
from .reconcile import Resource, State

FOLDER, LINK = stat.S_IFDIR | 0o755, stat.S_IFLNK | 0o777
PLAIN, EXECUTABLE = stat.S_IFREG | 0o644, stat.S_IFREG | 0o755
CHUNK = 1 << 20
# With more, one flush of everything is quicker.
MOST_FLUSHED_SINGLY = 64

OpenArchive = Callable[[str], zipfile.ZipFile]


class Entry(NamedTuple):
    name: str
    path: str
    found: os.stat_result

    @property
    def mode(self) -> int:
        """The mode that the copy gets: of the original, only the type and the execute bit count."""
        if stat.S_ISREG(self.found.st_mode):
            return EXECUTABLE if self.found.st_mode & 0o100 else PLAIN
        return {stat.S_IFDIR: FOLDER, stat.S_IFLNK: LINK}.get(stat.S_IFMT(self.found.st_mode), 0)

    def chunks(self) -> Iterator[bytes]:
        if self.mode == LINK:
            yield os.fsencode(os.readlink(self.path))
        elif self.mode in (PLAIN, EXECUTABLE):
            with open(self.path, "rb") as stream:
                yield from _chunks(stream)


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK), b"")


def walk(folder: str, skip: tuple[str, ...] = (), prefix: str = "") -> Iterator[Entry]:
    for name in sorted(os.listdir(folder)):
        if name not in skip:
            path = os.path.join(folder, name)
            entry = Entry(prefix + name, path, os.lstat(path))
            yield entry
            if entry.mode == FOLDER:
                yield from walk(path, skip, entry.name + "/")


def without_execute_bits(entries: Iterable[Entry]) -> list[Entry]:
    """For Windows, which has none, and where Python makes them up from a file's name."""
    return [
        entry._replace(found=os.stat_result((PLAIN, *entry.found[1:]))) if entry.mode == EXECUTABLE else entry
        for entry in entries
    ]


def digest(entries: list[Entry]) -> str:
    total = hashlib.sha256()
    for entry in entries:
        content = hashlib.sha256()
        for chunk in entry.chunks():
            content.update(chunk)
        total.update(b"%o %s\0%s" % (entry.mode, os.fsencode(entry.name), content.digest()))
    return total.hexdigest()[:32]


def pack(entries: list[Entry], stream: IO[bytes]) -> None:
    """The same entries always give the same bytes."""
    with zipfile.ZipFile(stream, "w") as archive:
        for entry in entries:
            member = zipfile.ZipInfo(entry.name)
            member.external_attr = entry.mode << 16
            member.compress_type = zipfile.ZIP_DEFLATED
            member.file_size = entry.found.st_size
            with archive.open(member, "w") as target:
                target.writelines(entry.chunks())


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
                target.writelines(_chunks(source))
        os.chmod(path, mode & 0o755)


class Tree(Resource):
    def __init__(self, path: str, archive: str, open_archive: OpenArchive) -> None:
        self.key = self.path = path
        self.archive = archive
        self.open_archive = open_archive
        self._draft = f"{path}.partial"

    def observe(self) -> State | None:
        if not os.path.isdir(self.path):
            return None
        entries = list(walk(self.path))
        everything = [Entry("", self.path, os.lstat(self.path)), *entries]
        # On macOS a link has a mode of its own, which says nothing about who can change it.
        sealed = all(entry.found.st_uid == 0 and entry.mode in (entry.found.st_mode, LINK) for entry in everything)
        return {"digest": digest(entries), "writable by root alone": sealed}

    def desired(self) -> State:
        return {"digest": self.archive, "writable by root alone": True}

    def apply(self, before: State | None) -> None:
        try:
            self.clear_draft()
            os.mkdir(self._draft)
            os.chmod(self._draft, 0o755)
            unpack(self.open_archive(self.archive), self._draft)
            if digest(entries := list(walk(self._draft))) != self.archive:
                raise SandboxError("The code changed while it was being sent. Run the deploy again.")
            _flush([entry.path for entry in entries if entry.mode in (PLAIN, EXECUTABLE)])
            _clear(self.path)
            os.rename(self._draft, self.path)
        finally:
            self.clear_draft()

    def clear_draft(self) -> None:
        _clear(self._draft)

    def remove(self) -> None:
        delete_tree(self.path)


def _flush(files: list[str]) -> None:
    """Or a power cut could leave the plan in force with empty files."""
    if len(files) > MOST_FLUSHED_SINGLY and hasattr(os, "sync"):
        os.sync()
        return
    for path in files:
        with open(path, "rb+") as stream:
            os.fsync(stream.fileno())


def _clear(path: str) -> None:
    if os.path.lexists(path):
        delete_tree(path)
