"""Decides which matches of `files.hide` stay unmasked, because git has their exact content.

The agent can get such a file from git anyway. If it were masked, git would see it as emptied, and could not update it.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
from collections.abc import Iterable

from .._model.errors import SandboxError
from .._system.checkouts import enclosing_checkout
from . import config, files, index, repository
from .index import IndexData

LARGEST_FILE = 1 << 24


def _unmodified(index_data: IndexData, algorithm: str, tree: str, paths: list[str]) -> list[str]:
    """Return the files whose content is what the index of `tree` lists. A file that a filter decrypts differs."""
    named = {files.relative(path, tree): path for path in paths}
    candidates = {os.fsencode(name): named[name] for name in index.may_list(index_data, algorithm, list(named))}
    last, found = max(candidates, default=b""), []
    for (name, stage), entry in itertools.takewhile(lambda item: item[0][0] <= last, index.scan(index_data, algorithm)):
        if name in candidates and not stage:
            with contextlib.suppress(OSError, SandboxError):
                content = files.read(candidates[name], LARGEST_FILE)
                # Git for Windows checks text out with CRLF, and stores it with LF.
                forms = (content, content.replace(b"\r\n", b"\n"))
                if any(_object_name(form, algorithm) == entry.name for form in forms):
                    found.append(candidates[name])
    return found


def is_unmodified(path: str, root: str) -> bool:
    """Return True if a run in the checkout `root` would leave this file unmasked. For `agent-sandbox why`."""
    tree = enclosing_checkout(os.path.dirname(path))
    with contextlib.suppress(OSError, SandboxError):
        if tree and files.is_within(tree, root) and os.path.isfile(path):
            own, common = repository.git_directories(tree)
            settings = dict(config.parse(files.read(os.path.join(common, "config"), 1 << 20)))
            algorithm = "sha256" if settings.get("extensions.objectformat") == "sha256" else "sha1"
            return bool(_unmodified(files.read(os.path.join(own, "index")), algorithm, tree, [path]))
    return False


def _object_name(content: bytes, algorithm: str) -> bytes:
    return hashlib.new(algorithm, b"blob %d\0" % len(content) + content, usedforsecurity=False).digest()


class TrackedMatches:
    """Sorts the matches of one run into those to mask and those that git has.

    At the start, the user's index decides. After that, the agent's indexes do. It can write them, so they are only
    parsed as data, and a match that only they vouch for is judged again each time that it is written.
    """

    def __init__(self, root: str, editable: Iterable[str] = ()) -> None:
        self._root = root
        self.algorithm = "sha1"
        # The host's path of each mounted git directory, by its path in the sandbox.
        self.mounted: dict[str, str] = {}
        # The matches that stay unmasked for the whole run, so that the agent can edit them.
        self.editable = set(editable)
        # Their names within their work tree. The same file in another work tree of the agent's is editable too.
        self._editable_names: set[str] = set()
        # Every match that was ever left unmasked.
        self.unmasked = set(self.editable)

    def trust_users_index(self, repo: repository.Repository, index_data: IndexData, matches: list[str]) -> None:
        found = _unmodified(index_data, repo.algorithm, repo.work_tree, matches)
        self.unmasked.update(found)
        self.editable.update(found)
        self._editable_names.update(files.relative(path, repo.work_tree) for path in found)

    def to_mask(self, matches: list[str]) -> list[str]:
        candidates = [path for path in matches if path not in self.editable]
        by_index: dict[tuple[str, str], list[str]] = {}
        for path in candidates:
            with contextlib.suppress(OSError):
                # An empty file never counts: every new file starts empty, and the agent could list one in advance.
                if os.path.isfile(path) and os.path.getsize(path) and (found := self._find(path)):
                    by_index.setdefault(found, []).append(path)
        tracked = set()
        for (tree, index_file), paths in by_index.items():
            with contextlib.suppress(OSError, SandboxError):
                for path in _unmodified(files.read(index_file), self.algorithm, tree, paths):
                    tracked.add(path)
                    if files.relative(path, tree) in self._editable_names:
                        self.editable.add(path)
        self.unmasked |= tracked
        return [path for path in candidates if path not in tracked]

    def is_being_checked_out(self, path: str) -> bool:
        """Return True while git may be checking `path` out, which it does before it writes the index."""
        found = self._find(path)
        return bool(found and os.path.lexists(f"{found[1]}.lock"))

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
