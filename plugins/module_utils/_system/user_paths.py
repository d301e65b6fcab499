"""What a policy's workspaces, personal paths and search folders are for one person. Used with that person's rights."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from typing import Any

from .._model.errors import SandboxError
from .._model.forbidden import KEY_FOLDERS, danger, runs_as_owner
from .._model.paths import is_within
from .checkouts import trace
from .trusted_paths import MAX_LINKS

# A plan's `people`: users, workspaces, personal, hide, patterns, path and git.
Terms = dict[str, Any]


class UserPaths:
    def __init__(self, agent: str, terms: Terms, home: str) -> None:
        self._agent, self._terms = agent, terms
        self.home = os.path.realpath(home)
        self.has_workspaces = bool(terms["workspaces"])
        resolved = {os.path.realpath(self._expand(typed)): typed for typed in terms["workspaces"]}
        # The person can make a workspace a link to anywhere. It counts only where the policy could have named it.
        self.workspaces = {path: typed for path, typed in resolved.items() if not danger(path, "write")}
        self._refused_workspaces = {path: typed for path, typed in resolved.items() if path not in self.workspaces}
        self.hidden = {os.path.realpath(self._expand(typed)): typed for typed in terms["hide"]}

    def _expand(self, typed: str) -> str:
        return os.path.normpath(os.path.join(self.home, typed[2:])) if is_within(typed, "~") else typed

    def fault(self, folder: str) -> str | None:
        """Why a real path cannot be shared as a checkout."""
        around = [root for root in self.workspaces if is_within(folder, root)]
        if not around:
            for path, typed in self._refused_workspaces.items():
                if is_within(folder, path):
                    return f"is in the workspace {typed}, which leads to {path}. That {danger(path, 'write')}"
            names = ", ".join(self._terms["workspaces"])
            return f"is outside the workspaces of {self._agent} ({names}). Start it in a checkout under one of them"
        if hidden := next((typed for path, typed in self.hidden.items() if is_within(folder, path)), None):
            return f"is hidden from {self._agent} by files.hide: {hidden}"
        in_settings = folder.startswith(f"{self.home}{os.sep}.") and not any(
            root.startswith(f"{self.home}{os.sep}.") for root in around
        )
        if in_settings or is_within(self.home, folder) or runs_as_owner(folder, self.home):
            return "would let the agent log in or run commands as you. Start it in a project's folder"
        return danger(folder, "write")

    def is_shareable(self, folder: str) -> bool:
        return self.fault(folder) is None

    def require_shareable(self, folder: str) -> None:
        if fault := self.fault(folder):
            raise SandboxError(f"{folder} {fault}.")

    def personal(self, notes: list[str]) -> Iterator[tuple[str, str]]:
        """Each path that exists: where it lies in the home, and the real path behind it."""
        listed = self._terms["personal"]
        for typed in listed:
            if any(other != typed and is_within(typed, other) for other in listed):
                continue
            try:
                source = self._resolve(self._expand(typed))
            except SandboxError as error:
                notes.append(f"{typed} is not shown: {error}")
                continue
            is_usable = (os.path.isdir(source) or os.path.isfile(source)) and os.access(
                source, os.R_OK, effective_ids=os.name != "nt"
            )
            if is_usable and not any(is_within(source, path) for path in self.hidden):
                yield typed[2:], source

    def _resolve(self, path: str) -> str:
        """Follows the person's own links, as dotfile managers make them, but none that an agent could have planted."""
        here, links = trace(path)
        for number, link in enumerate(links, 1):
            if number == MAX_LINKS or self.is_shareable(os.path.dirname(link)):
                raise SandboxError(f"it leads through the link {link}, which lies in a workspace or is a loop.")
        keys = [os.path.realpath(os.path.join(self.home, name)) for name in KEY_FOLDERS]
        if here in keys or is_within(self.home, here) or danger(here, "read"):
            raise SandboxError(f"it leads to {here}, which no agent may see.")
        return here

    def search_path(self, own_path: str) -> list[str]:
        """A * stands for versions: first the one on the person's own PATH, then the highest."""
        in_use, folders = own_path.split(os.pathsep), []
        for typed in self._terms["path"]:
            folder = self._expand(typed)
            if "*" not in typed:
                folders.append(folder)
                continue
            matches = glob.glob(glob.escape(folder).replace("[*]", "*"))
            folders += sorted(matches, key=lambda match: (match in in_use, _version(match)), reverse=True)
        return [folder for folder in folders if os.pathsep not in folder]


def _version(path: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]{1,18}", path)]
