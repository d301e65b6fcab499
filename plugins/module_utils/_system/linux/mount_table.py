"""Reads the kernel's table of mounts."""

from __future__ import annotations

import re
from typing import BinaryIO, NamedTuple

from ..._model.linux.masks import EMPTY_FILE, EMPTY_FOLDER
from ..._model.paths import is_within


class Mount(NamedTuple):
    root: str
    path: str
    read_only: bool
    file_system: str
    options: str

    @property
    def is_mask(self) -> bool:
        """Return True for a mount that hides a path: one of ours, or one of systemd's."""
        return self.root.endswith((EMPTY_FILE, EMPTY_FOLDER, "/inaccessible/reg", "/inaccessible/dir"))


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field) if "\\" in field else field


def parse_mounts(text: str) -> list[Mount]:
    mounts = []
    for line in filter(None, text.split("\n")):
        left, right = (part.split(" ") for part in line.split(" - ", 1))
        root, path = map(_unescaped, left[3:5])
        mounts.append(Mount(root, path, "ro" in left[5].split(","), right[0], right[-1]))
    return mounts


def open_mount_table(pid: int | str) -> BinaryIO:
    """The file stays readable after the process has exited. It is unbuffered, so that each read is current."""
    return open(f"/proc/{pid}/mountinfo", "rb", buffering=0)


def read_mounts(table: BinaryIO) -> list[Mount]:
    table.seek(0)
    return parse_mounts(table.read().decode(errors="surrogateescape"))


def mounts_of(pid: int | str = "self") -> list[Mount]:
    with open_mount_table(pid) as table:
        return read_mounts(table)


def mount_around(path: str) -> Mount:
    """Return the mount that holds a real path. Of several at one place, the last lies on top."""
    around = [mount for mount in reversed(mounts_of()) if is_within(path, mount.path)]
    return max(around, key=lambda mount: len(mount.path))


def mount_points() -> list[str]:
    return sorted({mount.path for mount in mounts_of()})
