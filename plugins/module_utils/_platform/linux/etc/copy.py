"""Makes the copy of /etc that sandboxes see. systemd starts this, as root, when a launch finds the copy out of date.

A sandbox gets a copy and not the files themselves, so that an edit cannot reach one that is running. Each copy is a
tmpfs of its own, which the kernel frees when the last sandbox that has it ends.
"""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import os
import re
import stat
import tempfile

from ...._model import layout
from ...._model.layout import LOADER_PATHS, SYSTEM_FOLDERS
from ...._model.linux import etc
from ...._model.linux.confinement import ETC_PATHS
from ...._model.paths import folders_above, inside_any
from ...._state.manifest import runtime_folder
from ...._state.state_file import read_or_empty, write_record
from ...._system.files import remove_if_empty, unlink
from ...._system.linux import kernel
from ...._system.posix.locks import locked
from ..privileged.etc_overlay import FILES, LOCK, RECORD, stamp
from .packages import DATABASES, Shipped

MOST_BYTES = 16 << 20


def _matcher(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(pattern + end) for pattern in patterns for end in ("", "/*")))


# A sandbox has these as mounts of their own.
MOUNTED = _matcher(*ETC_PATHS, *LOADER_PATHS, *etc.OWN)
LEFT_OUT = _matcher(*etc.PRIVATE, *etc.MISLEADING)


class Copier:
    """It opens each name from its folder's descriptor and follows no link, since some folders are not root's."""

    def __init__(self, shipped: Shipped, target: str) -> None:
        self._shipped, self._target = shipped, target
        # Packages need not list the folders above their files.
        listed = [*shipped.paths, *etc.GENERATED]
        self._known = {*listed, *folders_above(listed)}
        self._links: dict[str, str] = {}
        # The copy is out of date once one of these paths has changed.
        self.stamps: dict[str, object] = {}
        # The packaged files that everybody may read, and that were left out for their content.
        self.edited: list[str] = []

    def copy(self) -> None:
        self._copy_folder("/etc", os.open("/etc", os.O_RDONLY | os.O_DIRECTORY))
        # Scripts make most links, and dpkg records no link's target. So a link is judged by where it leads.
        for path, target in self._links.items():
            if self._is_visible(os.path.realpath(path)):
                os.symlink(target, self._place(path))

    def _place(self, path: str) -> str:
        return self._target + path.removeprefix("/etc")

    def _is_visible(self, path: str) -> bool:
        if path.startswith("/etc/"):
            return bool(MOUNTED.match(path)) or os.path.lexists(self._place(path))
        return inside_any(path, (*SYSTEM_FOLDERS, "/proc"))

    def _copy_folder(self, path: str, folder: int) -> None:
        try:
            if os.fstat(folder).st_mode & 0o111 == 0o111:
                os.mkdir(self._place(path), 0o755)
                for name in sorted(os.listdir(folder)):
                    # What vanishes or is swapped meanwhile stays out.
                    with contextlib.suppress(OSError):
                        self._copy_entry(f"{path}/{name}", name, folder)
        finally:
            os.close(folder)

    def _copy_entry(self, path: str, name: str, folder: int) -> None:
        if MOUNTED.match(path) or LEFT_OUT.match(path):
            return
        before, found = stamp(path), os.lstat(name, dir_fd=folder)
        is_generated = inside_any(path, etc.GENERATED)
        is_expected = is_generated or path in self._known
        if is_expected:
            self.stamps[path] = before
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
        if stat.S_ISDIR(found.st_mode) and is_expected:
            self._copy_folder(path, os.open(name, flags | os.O_DIRECTORY, dir_fd=folder))
        elif stat.S_ISLNK(found.st_mode) and found.st_uid == 0:
            self._links[path], self.stamps[path] = os.readlink(name, dir_fd=folder), before
        elif _is_public_file(found):
            with open(os.open(name, flags, dir_fd=folder), "rb") as file:
                if not _is_public_file(found := os.fstat(file.fileno())):
                    return
                content = file.read(MOST_BYTES)
            # The very bytes that were checked are written.
            if is_generated or self._shipped.has(path, content):
                self.stamps[path] = before
                with open(os.open(self._place(path), os.O_WRONLY | os.O_CREAT, found.st_mode & 0o755), "wb") as copy:
                    copy.write(content)
                os.utime(self._place(path), ns=(found.st_atime_ns, found.st_mtime_ns))
            elif self._shipped.paths.get(path):
                self.edited.append(path)


def _is_public_file(found: os.stat_result) -> bool:
    return stat.S_ISREG(found.st_mode) and found.st_mode & 0o444 == 0o444 and found.st_size <= MOST_BYTES


def rebuild() -> None:
    os.umask(0o022)
    # Taken first, so that a change during the copying makes the next launch ask again. /etc itself is not watched,
    # because every new account and network changes it.
    stamps = {path: stamp(path) for path in (*DATABASES, *etc.GENERATED, layout.PROGRAM)}
    mount = kernel.new_mount("tmpfs", kernel.INERT, mode="700")
    root = f"/proc/self/fd/{mount}"
    copier = Copier(Shipped(), f"{root}/{FILES}")
    copier.copy()
    write_record(f"{root}/{RECORD}", {"stamps": {**copier.stamps, **stamps}, "edited": copier.edited})
    kernel.set_attributes(mount, add=kernel.READ_ONLY)
    runtime_folder(os.path.basename(layout.ETC_COPY))
    with locked(LOCK):
        _detach()
        kernel.attach(mount, os.open(layout.ETC_COPY, os.O_PATH))


@functools.cache
def survey() -> tuple[set[str], list[str]]:
    """Return the paths that a copy made now would hold, and the edited files. Unlike the copy, this needs no root."""
    with tempfile.TemporaryDirectory() as scratch:
        copier = Copier(Shipped(), f"{scratch}/etc")
        copier.copy()
        found = (f"{folder}/{name}" for folder, folders, files in os.walk(scratch) for name in folders + files)
        return {path.removeprefix(scratch) for path in found}, copier.edited


def _detach() -> None:
    while os.path.ismount(layout.ETC_COPY):
        kernel.detach(layout.ETC_COPY)


def remove() -> None:
    _detach()
    remove_if_empty(layout.ETC_COPY)
    unlink(LOCK)


def edited_files() -> list[str]:
    return list(read_or_empty(f"{layout.ETC_COPY}/{RECORD}").get("edited", []))


def holds(path: str) -> bool:
    return os.path.lexists(f"{layout.ETC_COPY}/{FILES}{path.removeprefix('/etc')}")
