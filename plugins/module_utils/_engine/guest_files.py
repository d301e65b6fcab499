"""A file of ours in another program's folder, which a host without that program lacks."""

from __future__ import annotations

import os

from .files import File, make_folders, unlink
from .reconcile import State

# In each folder that was made for the file.
MARK = ".made-by-agent-sandbox"


class GuestFile(File):
    def apply(self, before: State | None) -> None:
        _make_marked(os.path.dirname(self.path))
        super().apply(before)

    def remove(self) -> None:
        super().remove()
        folder = os.path.dirname(self.path)
        while os.path.exists(mark := os.path.join(folder, MARK)):
            unlink(mark)
            if not os.listdir(folder):
                os.rmdir(folder)
            folder = os.path.dirname(folder)


def _make_marked(folder: str) -> None:
    if not os.path.isdir(folder):
        _make_marked(os.path.dirname(folder))
        make_folders(folder)
        File(os.path.join(folder, MARK), "").apply(None)
