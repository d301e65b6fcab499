"""One line of ours in a file of the host's, as a resource."""

from __future__ import annotations

import os
import stat

from .._system.files import temporary_path, unlink, write_atomically
from .files import attributes
from .reconcile import Resource, State

NO_FILE: State = {"file": "none to add to"}


class Line(Resource):
    """The line goes at the end, and removing it gives back the same bytes as before.

    A missing file is not made, since its package would later find it in the way. A link is left alone too.
    """

    def __init__(self, path: str, content: str) -> None:
        self.key = f"a line in {path}: {content}"
        self.path, self.content = path, content

    def _lines(self) -> list[bytes] | None:
        found = attributes(self.path)
        if not found or (found["type"], found["owner"]) != ("file", 0):
            return None
        with open(self.path, "rb") as file:
            return file.read().split(b"\n")

    def _write(self, lines: list[bytes]) -> None:
        before = os.stat(self.path)
        write_atomically(self.path, b"\n".join(lines), stat.S_IMODE(before.st_mode))
        os.chown(self.path, -1, before.st_gid)

    def observe(self) -> State | None:
        if (lines := self._lines()) is None:
            return NO_FILE
        return {"content": f"{self.content}\n"} if self.content.encode() in lines else None

    def desired(self) -> State:
        return NO_FILE if self._lines() is None else {"content": f"{self.content}\n"}

    def removed(self) -> State | None:
        return NO_FILE if self._lines() is None else None

    def apply(self, before: State | None) -> None:
        if lines := self._lines():
            # After a final newline, the last of these is empty.
            lines.insert(len(lines) if lines[-1] else -1, self.content.encode())
            self._write(lines)

    def remove(self) -> None:
        if lines := self._lines():
            self._write([line for line in lines if line != self.content.encode()])

    def remove_partial(self) -> None:
        unlink(temporary_path(self.path))
