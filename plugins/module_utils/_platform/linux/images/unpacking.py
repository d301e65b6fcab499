"""Unpacks an untrusted tarball. Nothing in it can reach outside its folder, or become a device or a set-uid file."""

from __future__ import annotations

import lzma
import os
import shutil
import tarfile
import zlib

from ...._model.errors import SandboxError
from ...._system.files import unlink

TAR_ERRORS = (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError)
# With the sticky bit, and without set-uid and set-gid.
KEPT_BITS = 0o1777


def unreadable(error: Exception) -> SandboxError:
    return SandboxError(
        f"image.file cannot be read as a tarball ({error}). Give a plain one, or one packed with gzip, bzip2 or xz."
    )


def unpack(tarball: str, folder: str) -> None:
    """Make `folder`, with all of its content owned by root. Only root may be able to reach it meanwhile."""
    tree = _Tree(folder)
    try:
        with tarfile.open(tarball) as archive:
            for member in archive:
                tree.add(archive, member)
    except (*TAR_ERRORS, ValueError, OverflowError) as error:
        raise unreadable(error) from None


class _Tree:
    def __init__(self, top: str) -> None:
        self._top = top
        # No entry replaces one of these, so a path through them meets no link.
        self._folders: set[tuple[str, ...]] = set()
        self._make_folder(())

    def add(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> None:
        parts = self._parts(member.name)
        if not parts or member.isdev():
            return
        for depth in range(1, len(parts)):
            self._make_folder(parts[:depth])
        path = self._path(parts)
        if member.isdir():
            self._make_folder(parts)
            os.chmod(path, member.mode & KEPT_BITS)
            return
        if parts in self._folders:
            raise _refusal(member.name, "would replace a folder")
        unlink(path)
        if member.issym():
            os.symlink(member.linkname, path)
        elif member.islnk():
            original = self._parts(member.linkname)
            is_in_archive = original[:-1] in self._folders and os.path.lexists(self._path(original))
            if original in self._folders or not is_in_archive:
                raise _refusal(member.name, "is a hard link to something that is not in the archive")
            os.link(self._path(original), path, follow_symlinks=False)
        elif content := archive.extractfile(member):
            with content, open(path, "xb") as file:
                shutil.copyfileobj(content, file)
            os.chmod(path, member.mode & KEPT_BITS)
            # Python compares a source's time with the one in its bytecode.
            os.utime(path, (member.mtime, member.mtime))

    @staticmethod
    def _parts(name: str) -> tuple[str, ...]:
        parts = tuple(part for part in name.split("/") if part not in ("", "."))
        if ".." in parts:
            raise _refusal(name, "leads out of its folder")
        return parts

    def _path(self, parts: tuple[str, ...]) -> str:
        return os.path.join(self._top, *parts)

    def _make_folder(self, parts: tuple[str, ...]) -> None:
        if parts not in self._folders:
            try:
                os.mkdir(self._path(parts))
            except FileExistsError:
                raise _refusal("/".join(parts), "is a link or a file, and is then used as a folder") from None
            os.chmod(self._path(parts), 0o755)
            self._folders.add(parts)


def _refusal(name: str, problem: str) -> SandboxError:
    return SandboxError(
        f"image.file is refused, because its entry {name!r} {problem}. Pack it again: tar -C ROOT -cf FILE ."
    )
