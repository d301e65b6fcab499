"""Tells which matches of `files.hide` git holds, byte for byte but for their line ends.

Git gives such a file to the agent anyway. If it were covered, git would find it emptied, and could not update it.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import re

from .._model.errors import SandboxError
from .._system.checkouts import enclosing_checkout
from . import files, index, repository
from .snapshot import Content

LARGEST_FILE = 1 << 24


def unmodified(index_data: Content, algorithm: str, tree: str, paths: list[str]) -> list[str]:
    """Return the files whose content the index of the work tree `tree` names. Not those that a filter decrypts."""
    named = {files.relative(path, tree): path for path in paths}
    suspects = {os.fsencode(name): named[name] for name in index.may_list(index_data, algorithm, list(named))}
    last, found = max(suspects, default=b""), []
    for (name, stage), entry in itertools.takewhile(lambda item: item[0][0] <= last, index.scan(index_data, algorithm)):
        if name in suspects and not stage:
            with contextlib.suppress(OSError, SandboxError):
                content = files.read(suspects[name], LARGEST_FILE)
                # Git for Windows checks text out with CRLF, and stores it with LF.
                if any(
                    _object_name(form, algorithm) == entry.name for form in (content, content.replace(b"\r\n", b"\n"))
                ):
                    found.append(suspects[name])
    return found


def is_unmodified(path: str, root: str) -> bool:
    """Return True if the person's own index holds this file of the checkout `root`. This runs no git."""
    tree = enclosing_checkout(os.path.dirname(path))
    with contextlib.suppress(OSError, SandboxError):
        if tree and files.is_within(tree, root) and os.path.isfile(path):
            own, common = repository.git_directories(tree)
            is_sha256 = re.search(
                r"(?im)^\s*objectformat\s*=\s*sha256", files.read_text(os.path.join(common, "config"))
            )
            return bool(
                unmodified(files.read(os.path.join(own, "index")), "sha256" if is_sha256 else "sha1", tree, [path])
            )
    return False


def _object_name(content: bytes, algorithm: str) -> bytes:
    return hashlib.new(algorithm, b"blob %d\0" % len(content) + content, usedforsecurity=False).digest()


class AgentsIndexes:
    """The indexes that the agent's git uses. It can write them, so they are parsed as data and git is never run on them."""

    def __init__(self, root: str) -> None:
        self._root = root
        # For each git directory that is mounted elsewhere: where the agent sees it, and where it lies on the host.
        self.mounted: dict[str, str] = {}
        self.algorithm = "sha1"

    def is_being_written(self, path: str) -> bool:
        """Return True while git may be checking `path` out, which it does before it writes the index."""
        found = self._find(path)
        return bool(found and os.path.lexists(f"{found[1]}.lock"))

    def unmodified(self, paths: list[str]) -> list[str]:
        """An empty file never counts: every new file starts empty, and the agent could list one ahead of time."""
        by_index: dict[tuple[str, str], list[str]] = {}
        for path in paths:
            with contextlib.suppress(OSError):
                if os.path.isfile(path) and os.path.getsize(path) and (found := self._find(path)):
                    by_index.setdefault(found, []).append(path)
        tracked = []
        for (tree, index_file), candidates in by_index.items():
            with contextlib.suppress(OSError, SandboxError):
                tracked += unmodified(files.read(index_file), self.algorithm, tree, candidates)
        return tracked

    def name_in_tree(self, path: str) -> str | None:
        found = self._find(path)
        return files.relative(path, found[0]) if found else None

    def _find(self, path: str) -> tuple[str, str] | None:
        """Return the nearest work tree around `path`, and its index."""
        while path != self._root:
            path = os.path.dirname(path)
            dot_git = self._on_host(os.path.join(path, ".git"))
            if os.path.lexists(dot_git):
                try:
                    pointer = files.read_line(dot_git).removeprefix("gitdir: ")
                except (OSError, SandboxError):
                    return None
                git_dir = self._on_host(os.path.normpath(os.path.join(path, pointer))) if pointer else dot_git
                is_visible = "\0" not in git_dir and files.is_within(git_dir, self._root, *self.mounted.values())
                return (path, os.path.join(git_dir, "index")) if is_visible else None
        return None

    def _on_host(self, path: str) -> str:
        for inside, source in self.mounted.items():
            if files.is_within(path, inside):
                return source + path[len(inside) :]
        return path
