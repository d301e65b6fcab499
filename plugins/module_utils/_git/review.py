"""The look over the checkout after a run."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Callable

from .._model.printable import listing
from .._system.checkouts import is_git_directory
from . import files, git, hook_quarantine, sensitive_files
from .protection import Protection
from .repository import work_tree_of


class Review:
    def __init__(self, root: str, protection: Protection, is_real: Callable[[str], bool]) -> None:
        """`is_real` tells the person's git directories, and what lies in them, which the agent could not reach."""
        self._root, self._protection, self._is_real = root, protection, is_real

    def lines(self, since: int, heading: str, *, disarm: bool) -> list[str]:
        found = sensitive_files.look(self._root, since, self._is_out_of_reach)
        aside, changed = self._protection.restore_links()
        changed += [path for path in found.changed if not self._protection.covers(path)]
        disarm = disarm and git.is_installed()
        for entrance in found.repositories:
            try:
                if self._is_persons(entrance) or not hook_quarantine.is_altered(entrance, since):
                    continue
                aside += self._disarm(entrance) if disarm else []
            except files.FAULTS as fault:
                # Git may get further than we did, unless it is refused too.
                if disarm and not isinstance(fault, PermissionError):
                    with contextlib.suppress(OSError):
                        aside.append(hook_quarantine.shut(entrance))
            changed.append(entrance)
        told = [f"{heading}, and acted on by editors, shells, git or agents: {self._names(changed)}"] if changed else []
        if aside:
            told.append(f"Set aside, as git could run commands through them: {self._names(aside)}")
            told.append(f"If one is your own, read it and rename it back: {self._undo(aside[0])}")
        return told + ["The checkout is too large or deep to search whole for files that tools act on."] * (
            not found.is_complete
        )

    def _is_out_of_reach(self, path: str) -> bool:
        return self._protection.covers(path) or self._is_real(path)

    def _is_persons(self, entrance: str) -> bool:
        if self._is_out_of_reach(entrance):
            return True
        steps = hook_quarantine.trail(entrance)
        own, common = steps[0][1], steps[-1][1]
        is_linked = os.path.dirname(own) == os.path.join(common, "worktrees")
        return self._is_real(common) and is_linked and work_tree_of(own) == os.path.dirname(entrance)

    def _disarm(self, entrance: str) -> list[str]:
        aside = []
        for step, (pointer, git_dir) in enumerate(hook_quarantine.trail(entrance)):
            is_ours = files.is_within(git_dir, self._root) and not self._is_out_of_reach(git_dir)
            if is_ours and (is_git_directory(git_dir) if step else files.is_folder(git_dir)):
                aside += hook_quarantine.disarm(git_dir)
            else:
                return [*aside, files.set_aside(pointer)]
        return aside

    @staticmethod
    def _undo(path: str) -> str:
        return shlex.join(["mv", path, path.rpartition(files.ASIDE)[0]])

    def _names(self, paths: list[str]) -> str:
        return listing(
            sorted(
                {files.relative(path, self._root) or "." for path in paths}, key=lambda name: (name.count("/"), name)
            )
        )
