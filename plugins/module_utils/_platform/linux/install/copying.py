"""Copies what an install left to a folder of root's. The source is hostile, so it is read by descriptor."""

from __future__ import annotations

import os
import stat

from ...._model.errors import SandboxError

MOST_DEPTH = 100
# What a name counts as against the size, so that empty files cannot use up the host's disk either.
ENTRY_BYTES = 1024
NO_LINK = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_CLOEXEC


class Copier:
    """Keeps folders, links, and files with their content, time and execute bit. Everything else is left behind."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._bytes = most_bytes, 0
        # The copy of each file that has several names, by its inode.
        self._copies: dict[int, str] = {}

    def copy_folder(self, parent: int, name: str, target: str, depth: int = 0) -> None:
        if depth > MOST_DEPTH:
            raise SandboxError(f"it left folders that are more than {MOST_DEPTH} deep.")
        os.mkdir(target)
        os.chmod(target, 0o755)
        folder = os.open(name, NO_LINK | os.O_DIRECTORY, dir_fd=parent)
        try:
            for child in os.listdir(folder):
                self._count(ENTRY_BYTES)
                mode, copy = os.lstat(child, dir_fd=folder).st_mode, os.path.join(target, child)
                if stat.S_ISDIR(mode):
                    self.copy_folder(folder, child, copy, depth + 1)
                elif stat.S_ISLNK(mode):
                    os.symlink(os.readlink(child, dir_fd=folder), copy)
                elif stat.S_ISREG(mode):
                    self._copy_file(folder, child, copy)
        finally:
            os.close(folder)

    def _copy_file(self, folder: int, name: str, target: str) -> None:
        with open(os.open(name, NO_LINK, dir_fd=folder), "rb") as source:
            found = os.fstat(source.fileno())
            if found.st_ino in self._copies:
                os.link(self._copies[found.st_ino], target)
                return
            # By its length, since a sparse file takes no space where it was made.
            self._count(found.st_size)
            with open(target, "xb") as copy:
                left = found.st_size
                while left and (sent := os.sendfile(copy.fileno(), source.fileno(), None, left)):
                    left -= sent
                os.fchmod(copy.fileno(), 0o755 if found.st_mode & 0o111 else 0o644)
                # Python compares a compiled module with its source's time.
                os.utime(copy.fileno(), ns=(found.st_mtime_ns, found.st_mtime_ns))
            if found.st_nlink > 1:
                self._copies[found.st_ino] = target

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > self._most_bytes:
            raise SandboxError(f"it left more than {self._most_bytes >> 20}M. If it needs that, raise install.size.")
