"""A file of root's as a resource. Its folder is writable by root alone."""

from __future__ import annotations

import os
import stat

from .._system.files import make_folders, read_text, temporary_path, unlink, write_atomically
from .reconcile import Resource, State

TYPE_NAMES = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


def attributes(path: str) -> State | None:
    try:
        found = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    kind = TYPE_NAMES.get(stat.S_IFMT(found.st_mode), "special")
    return {"type": kind, "owner": found.st_uid, "mode": f"{stat.S_IMODE(found.st_mode):04o}"}


class File(Resource):
    def __init__(self, path: str, content: str, mode: str = "0644") -> None:
        self.key = self.path = path
        self.content = content
        self.mode = mode

    def observe(self) -> State | None:
        state = attributes(self.path)
        if state and state["type"] == "file":
            state["content"] = read_text(self.path)
        return state

    def desired(self) -> State:
        return {"type": "file", "owner": 0, "mode": self.mode, "content": self.content}

    def apply(self, before: State | None) -> None:
        make_folders(os.path.dirname(self.path))
        write_atomically(self.path, self.content.encode(), int(self.mode, 8))

    def remove_partial(self) -> None:
        unlink(temporary_path(self.path))

    def remove(self) -> None:
        unlink(self.path)
