"""Reads what /proc says about a process."""

from __future__ import annotations

import os

from ..files import read_text
from .mount_table import mounts_of


def file_identity(path: str) -> tuple[int, int] | None:
    """Return the device and inode that `path` leads to, or None. Equal results mean the same file or namespace."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino


def status_of(pid: int | str) -> dict[str, list[str]]:
    lines = (line.partition(":") for line in read_text(f"/proc/{pid}/status").split("\n"))
    return {key: value.split() for key, _colon, value in lines}


def start_time(pid: int) -> float:
    """Return the clock ticks from the host's boot to the process's start, or infinity if it has gone."""
    try:
        return int(read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()[19])
    except OSError:
        return float("inf")


class Process:
    def __init__(self, pid: int) -> None:
        self.folder = f"/proc/{pid}"
        self.status, self.mounts = status_of(pid), mounts_of(pid)

    def read(self, name: str) -> str:
        with open(f"{self.folder}/{name}", "rb") as stream:
            return stream.read().decode(errors="surrogateescape")

    def ids(self) -> set[int]:
        return {int(number) for field in ("Uid", "Gid", "Groups") for number in self.status[field]}

    def identity(self, name: str) -> tuple[int, int] | None:
        return file_identity(f"{self.folder}/{name}")

    def has_own(self, name: str) -> bool:
        """Return True if an entry such as `ns/ipc` or `root/tmp` exists, and differs from that of the host's init."""
        return self.identity(name) not in (None, file_identity(f"/proc/1/{name}"))

    def apparmor_label(self) -> str:
        try:
            return self.read("attr/apparmor/current").strip()
        except OSError:
            return "none"
