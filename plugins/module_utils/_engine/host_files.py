"""Root's folders and links as resources, and files that are secret or lie in another program's folder."""

from __future__ import annotations

import os

from .._system.files import make_folders, remove_if_empty, unlink
from .files import File, attributes
from .reconcile import Resource, State

# This file marks a folder of another program that we had to make, so that we remove the folder again.
MADE_MARK = ".made-by-agent-sandbox"


def make_marked_folders(path: str) -> None:
    if not os.path.isdir(path):
        make_marked_folders(os.path.dirname(path))
        make_folders(path)
        os.close(os.open(os.path.join(path, MADE_MARK), os.O_CREAT | os.O_WRONLY, 0o644))


def remove_marked_folders(path: str) -> None:
    while os.path.isdir(path) and os.listdir(path) == [MADE_MARK]:
        unlink(os.path.join(path, MADE_MARK))
        os.rmdir(path)
        path = os.path.dirname(path)


class Directory(Resource):
    def __init__(self, path: str, mode: str = "0755") -> None:
        self.key = self.path = path
        self.mode = mode

    def observe(self) -> State | None:
        return attributes(self.path)

    def desired(self) -> State:
        return {"type": "folder", "owner": 0, "mode": self.mode}

    def apply(self, before: State | None) -> None:
        if before is None:
            make_folders(os.path.dirname(self.path))
            os.mkdir(self.path, 0o700)
        fd = os.open(self.path, os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            os.fchown(fd, 0, 0)
            os.fchmod(fd, int(self.mode, 8))
        finally:
            os.close(fd)

    def remove(self) -> None:
        remove_if_empty(self.path)


class SecretFile(File):
    """A root-only file whose content never shows in a diff. Without `content`, only owner and mode are compared."""

    def __init__(self, path: str, content: str | None) -> None:
        super().__init__(path, content or "", "0600")
        self.compare = content is not None

    def observe(self) -> State | None:
        state = super().observe()
        if state:
            stored = state.pop("content", None)
            state["secrets"] = "outdated" if self.compare and stored != self.content else "current"
        return state

    def desired(self) -> State:
        return {"type": "file", "owner": 0, "mode": self.mode, "secrets": "current"}


class RandomFile(SecretFile):
    """A secret file that the host fills with random bytes, once."""

    def __init__(self, path: str) -> None:
        super().__init__(path, None)

    def apply(self, before: State | None) -> None:
        self.content = os.urandom(32).hex()
        super().apply(before)


class Link(Resource):
    def __init__(self, path: str, target: str) -> None:
        self.key = self.path = path
        self.target = target

    def observe(self) -> State | None:
        if not os.path.lexists(self.path):
            return None
        return {"target": os.readlink(self.path) if os.path.islink(self.path) else None}

    def desired(self) -> State:
        return {"target": self.target}

    def apply(self, before: State | None) -> None:
        make_marked_folders(os.path.dirname(self.path))
        unlink(self.path)
        os.symlink(self.target, self.path)

    def remove(self) -> None:
        unlink(self.path)
        remove_marked_folders(os.path.dirname(self.path))


class ForeignFolderFile(File):
    """A file of ours in another program's folder. If that program is not installed, the folder is made too."""

    def apply(self, before: State | None) -> None:
        make_marked_folders(os.path.dirname(self.path))
        super().apply(before)

    def remove(self) -> None:
        super().remove()
        remove_marked_folders(os.path.dirname(self.path))
