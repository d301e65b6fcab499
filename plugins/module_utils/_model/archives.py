"""The archives that carry code and this program to a host, and the digests that name them.

The controller and the host must compute the same digest, so both read folders with this code.
"""

from __future__ import annotations

import hashlib
import io
import os
import stat
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

FOLDER, LINK = stat.S_IFDIR | 0o755, stat.S_IFLNK | 0o777
PLAIN, EXECUTABLE = stat.S_IFREG | 0o644, stat.S_IFREG | 0o755
CHUNK = 1 << 20
# The name of this package inside the installed program.
PACKAGE = "agent_sandbox"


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
                yield from read_chunks(stream)


def read_chunks(stream: IO[bytes]) -> Iterator[bytes]:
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


def sources_digest(sources: dict[str, bytes]) -> str:
    members = (b"%s\0%d\0%s" % (name.encode(), len(content), content) for name, content in sorted(sources.items()))
    return hashlib.sha256(b"".join(members)).hexdigest()[:32]


def pack_sources(files: dict[str, bytes], compression: int = zipfile.ZIP_STORED) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), content, compression, compresslevel=1)
    return stream.getvalue()
