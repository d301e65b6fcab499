"""Finds a checkout's git directories, and believes a pointer to one only if that points back."""

from __future__ import annotations

import itertools
import os
import shlex
from collections.abc import Callable, Collection, Iterator

from .._model.errors import SandboxError
from .._system import portable
from .._system.checkouts import is_git_directory
from . import files, index
from .config import Config, parse
from .git import Git

# What we or git go through. A link among them could lead anywhere.
USED = (
    "HEAD",
    "config",
    "index",
    "packed-refs",
    "shallow",
    "objects",
    "refs",
    "logs",
    "reftable",
    "info",
    "lfs",
    "worktrees",
    "modules",
)
LOOK_LIMIT = 1000


def enclosing_git_directory(directory: str) -> str | None:
    """For a folder that is no work tree."""
    while not os.path.lexists(os.path.join(directory, ".git")):
        if is_git_directory(directory):
            return directory
        directory, name = os.path.split(directory)
        if not name:
            break
    return None


def git_directories(work_tree: str) -> tuple[str, str]:
    """Where `.git` says that the work tree's own git directory is, and the one that work trees have in common."""
    own = os.path.realpath(os.path.join(work_tree, ".git"))
    if (text := files.read_text(own)).startswith("gitdir: "):
        own = _follow(work_tree, text.removeprefix("gitdir: "))
    return own, common_directory(own)


def common_directory(own: str) -> str:
    return _follow(own, files.read_text(os.path.realpath(os.path.join(own, "commondir"))))


def _follow(folder: str, path: str) -> str:
    """As git reads a file that holds a path: line breaks count except at its end."""
    return os.path.realpath(os.path.join(folder, path.rstrip("\r\n").partition("\0")[0]))


class Repository:
    def __init__(self, work_tree: str) -> None:
        self.work_tree = work_tree
        self.dot_git = os.path.join(work_tree, ".git")
        self.own, self.common = git_directories(work_tree)
        self.objects = os.path.join(self.common, "objects")
        self.config = Config(self.own)
        self.algorithm = "sha256" if self.config.get("extensions.objectformat", local=True) == "sha256" else "sha1"
        self.has_reftable = self.config.get("extensions.refstorage", local=True) == "reftable"
        self.is_partial = any(
            each.local and each.key.endswith((".promisor", ".partialclone")) for each in self.config.settings
        )
        self.is_bare = self.own == self.common and self.config.is_on("core.bare")
        # Newer gits also find hooks in the configuration.
        hooks = {
            each.key.rpartition(".")[0]
            for each in self.config.settings
            if each.key.startswith("hook.") and each.key.endswith(".event")
        }
        self.git = Git(self.own, {f"{hook}.enabled": "false" for hook in hooks})

    @classmethod
    def at(cls, work_tree: str) -> Repository | None:
        dot_git = os.path.join(work_tree, ".git")
        return cls(work_tree) if os.path.lexists(dot_git) and is_git_directory(git_directories(work_tree)[1]) else None

    def check(self) -> None:
        """Refuses what an earlier run could have planted, to be shown another repository or to write to it."""
        tree, own = shlex.quote(self.work_tree), shlex.quote(self.own)
        if os.path.islink(self.dot_git):
            raise SandboxError(
                f"{self.dot_git} is a link, which the agent could point elsewhere. Replace it with a file that says: gitdir: {self.own}"
            )
        if self.own != self.common:
            if (
                os.path.dirname(self.own) != os.path.join(self.common, "worktrees")
                or work_tree_of(self.own) != self.work_tree
            ):
                raise SandboxError(
                    f"{self.common} does not list {self.work_tree} as a work tree. If you moved it, run: git -C {tree} worktree repair"
                )
        elif not files.is_within(self.own, self.work_tree) and not self._points_back():
            raise SandboxError(
                f"{self.dot_git} points to {self.own}, and nothing there points back. An agent may have planted it. "
                f"If you made it, run: git --git-dir {own} config core.worktree {tree}"
            )
        _refuse_links(os.path.join(folder, name) for folder in (self.own, self.common) for name in USED)

    def check_before_writing(self) -> None:
        folders = (self.own, self.common, self.objects, os.path.join(self.own, "info"))
        _refuse_links(
            os.path.join(folder, name) for folder in folders for name in files.names_in(folder) if name != "hooks"
        )
        for folder, name in itertools.product({self.own, self.common}, ("refs", "logs", "reftable")):
            _refuse_links(path for path, found in files.walk(os.path.join(folder, name)) if portable.is_link(found))

    def _points_back(self) -> bool:
        if named := self.config.get("core.worktree", local=True):
            return os.path.realpath(os.path.join(self.own, named)) == self.work_tree
        if self.is_bare or os.path.basename(self.own) == ".git":
            return False
        # --separate-git-dir records no way back, but the index knows the inodes of its files.
        sample = list(itertools.islice(index.scan(files.read(os.path.join(self.own, "index")), self.algorithm), 32))
        if not sample:
            return not files.files_in(self.objects)
        return 2 * sum(
            _inode(os.path.join(self.work_tree, os.fsdecode(key[0]))) == entry.inode for key, entry in sample
        ) >= len(sample)


def linked_directories(common: str) -> list[str]:
    """The git directories of all linked work trees."""
    folder = os.path.join(common, "worktrees")
    return [
        os.path.join(folder, name) for name in files.names_in(folder) if files.is_folder(os.path.join(folder, name))
    ]


def related_trees(work_tree: str, known: Collection[str]) -> list[str]:
    """Its linked work trees and submodules, also those that a switch of branch left behind. `known` git directories are passed over."""
    own, common = git_directories(work_tree)
    trees = {linked: work_tree_of(linked) for linked in linked_directories(common) if linked not in known}
    pending = [os.path.join(own, "modules")]
    for folder in pending:
        if not is_git_directory(folder):
            # A submodule's name may have slashes.
            pending += [os.path.join(folder, name) for name in files.names_in(folder)]
        elif folder not in known:
            trees[folder] = submodule_tree_of(folder)
    return [tree for git_dir, tree in trees.items() if git_directories(tree)[0] == git_dir]


def work_tree_of(linked: str) -> str:
    return os.path.dirname(_follow(linked, files.read_text(os.path.join(linked, "gitdir"))))


def submodule_tree_of(module: str, seen_at: str = "") -> str:
    """`seen_at` is where the git directory lay for the git that made it, if elsewhere."""
    named = dict(parse(files.read(os.path.join(module, "config"), 1 << 20))).get("core.worktree", "")
    return os.path.normpath(os.path.join(seen_at or module, named))


def _inode(path: str) -> int | None:
    return (
        os.lstat(path).st_ino & 0xFFFFFFFF if os.path.lexists(path) and files.is_direct(os.path.dirname(path)) else None
    )


def _refuse_links(paths: Iterator[str]) -> None:
    for path in paths:
        if os.path.islink(path):
            raise SandboxError(f"{path} is a link, which an agent may have planted. Replace it with what it points to.")


def repositories_beneath(root: str, depth: int, is_known: Callable[[str], bool]) -> list[str]:
    """Work trees and bare repositories, by a look that costs little in a tree of any size."""
    found: list[str] = []
    level, budget = [root], LOOK_LIMIT
    for _level in range(depth):
        folders: list[str] = []
        for folder in level:
            try:
                with os.scandir(folder) as listing:
                    entries = list(itertools.islice(listing, budget))
            except OSError:
                continue
            budget -= len(entries)
            folders += [
                each.path
                for each in entries
                if each.is_dir(follow_symlinks=False) and each.name != ".git" and not is_known(each.path)
            ]
        level = []
        for folder in folders:
            # access() raises nothing, which halves the cost in a checkout of many folders.
            has_pointer, has_head = os.access(f"{folder}/.git", os.F_OK), os.access(f"{folder}/HEAD", os.F_OK)
            is_repository = has_pointer or (has_head and is_git_directory(folder))
            (found if is_repository else level).append(folder)
    return found
