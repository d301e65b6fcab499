"""The look over the checkout after a run."""

from __future__ import annotations

import os
from collections.abc import Callable

from .._engine.errors import SandboxError
from . import attention, disarming, files, git
from .layout import git_directories, work_tree_of
from .protection import Protection
from .words import listing


class Review:
    def __init__(self, root: str, protection: Protection, is_real: Callable[[str], bool]) -> None:
        """`is_real` tells the person's git directories, and what lies in them, which the agent could not reach."""
        self._root, self._protection, self._is_real = root, protection, is_real

    def lines(self, since: int, heading: str, *, disarm: bool) -> list[str]:
        found = attention.look(self._root, since)
        changed = [path for path in found.changed if not self._protection.covers(path)]
        aside = self._protection.restore_links()
        for folder in found.repositories:
            pointer = os.path.join(folder, ".git")
            try:
                if self._is_out_of_reach(folder) or not disarming.is_altered(folder, since):
                    continue
                changed.append(pointer if os.path.lexists(pointer) else folder)
                aside += self._disarm(folder) if disarm and git.is_installed() else []
            except (OSError, SandboxError):
                changed.append(pointer)
        told = [f"{heading}, and acted on by editors, shells, git or agents: {self._names(changed)}"] if changed else []
        told += [f"Set aside, as git could run commands through them: {self._names(aside)}"] if aside else []
        return told + ["The checkout is too large to search whole for files that tools act on."] * (not found.is_complete)

    def _is_out_of_reach(self, folder: str) -> bool:
        pointer = os.path.join(folder, ".git")
        if self._protection.covers(pointer) or self._is_real(pointer):
            return True
        own, common = git_directories(folder)
        return self._is_real(common) and os.path.dirname(own) == os.path.join(common, "worktrees") and work_tree_of(own) == folder

    def _disarm(self, folder: str) -> list[str]:
        aside = []
        for pointer, git_dir in disarming.trail(folder):
            is_ours = files.is_within(git_dir, self._root) and not self._is_real(git_dir) and not self._protection.covers(git_dir)
            if is_ours and files.is_folder(git_dir):
                aside += disarming.disarm(git_dir)
            else:
                return [*aside, files.set_aside(pointer)]
        return aside

    def _names(self, paths: list[str]) -> str:
        return listing(sorted({files.relative(path, self._root) or "." for path in paths}, key=lambda name: (name.count("/"), name)))
