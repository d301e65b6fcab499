"""A file of ours in another program's folder, which a host without that program lacks."""

from __future__ import annotations

import os

from .files import File, make_marked_folders, remove_marked_folders
from .reconcile import State


class GuestFile(File):
    def apply(self, before: State | None) -> None:
        make_marked_folders(os.path.dirname(self.path))
        super().apply(before)

    def remove(self) -> None:
        super().remove()
        remove_marked_folders(os.path.dirname(self.path))
