"""Finds a checkout's git directories. A pointer to one is trusted only if that directory points back."""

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

# The entries of a git directory that we or git open. A link among them could lead anywhere.
USED_ENTRIES = (
    "HEAD", "config", "index", "packed-refs", "shallow", "objects", "refs", "logs", "reftable", "info", "lfs",
    "worktrees", "modules",
)  # fmt: skip
MAX_ENTRIES_SEARCHED = 1000


def enclosing_git_directory(directory: str) -> str | None:
    """Return the git directory at or above `directory`, unless a work tree comes first."""
    while not os.path.lexists(os.path.join(directory, ".git")):
        if is_git_directory(directory):
            return directory
        directory, name = os.path.split(directory)
        if not name:
            break
    return None


def git_directories(work_tree: str) -> tuple[str, str]:
    """Return the work tree's own git directory, and the one that it has in common with other work trees."""
    own = os.path.realpath(os.path.join(work_tree, ".git"))
    if (text := files.read_text(own)).startswith("gitdir: "):
        own = _follow(work_tree, text.removeprefix("gitdir: "))
    return own, common_directory(own)


def common_directory(own: str) -> str:
    return _follow(own, files.read_text(os.path.realpath(os.path.join(own, "commondir"))))


def _follow(folder: str, path: str) -> str:
    """Resolve a path that was read from a file. As in git, only trailing line breaks are dropped."""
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
        settings = self.config.settings
        self.is_partial = any(each.local and each.key.endswith((".promisor", ".partialclone")) for each in settings)
        self.is_bare = self.own == self.common and self.config.is_on("core.bare")
        # Newer versions of git also find hooks in the config.
        events = [each.key for each in settings if each.key.startswith("hook.") and each.key.endswith(".event")]
        self.git = Git(self.own, {key.removesuffix("event") + "enabled": "false" for key in events})

    @classmethod
    def at(cls, work_tree: str) -> Repository | None:
        dot_git = os.path.join(work_tree, ".git")
        return cls(work_tree) if os.path.lexists(dot_git) and is_git_directory(git_directories(work_tree)[1]) else None

    def check(self) -> None:
        """Refuse a pointer or link that an earlier run could have planted to reach another repository."""
        tree, own = shlex.quote(self.work_tree), shlex.quote(self.own)
        if os.path.islink(self.dot_git):
            raise SandboxError(
                f"{self.dot_git} is a link, which the agent could point elsewhere. "
                f"Replace it with a file that says: gitdir: {self.own}"
            )
        if self.own != self.common:
            is_linked = os.path.dirname(self.own) == os.path.join(self.common, "worktrees")
            if not is_linked or work_tree_of(self.own) != self.work_tree:
                raise SandboxError(
                    f"{self.common} does not list {self.work_tree} as a work tree. "
                    f"If you moved it, run: git -C {tree} worktree repair"
                )
        elif not files.is_within(self.own, self.work_tree) and not self._points_back():
            raise SandboxError(
                f"{self.dot_git} points to {self.own}, and nothing there points back. An agent may have planted it. "
                f"If you made it, run: git --git-dir {own} config core.worktree {tree}"
            )
        _refuse_links(os.path.join(folder, name) for folder in (self.own, self.common) for name in USED_ENTRIES)

    def check_before_writing(self) -> None:
        for folder in (self.own, self.common, self.objects, os.path.join(self.own, "info")):
            _refuse_links(os.path.join(folder, name) for name in files.names_in(folder) if name != "hooks")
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
        same = sum(_inode(os.path.join(self.work_tree, os.fsdecode(key[0]))) == entry.inode for key, entry in sample)
        return 2 * same >= len(sample)


def linked_directories(common: str) -> list[str]:
    """Return the git directories of all linked work trees."""
    folder = os.path.join(common, "worktrees")
    return list(filter(files.is_folder, (os.path.join(folder, name) for name in files.names_in(folder))))


def related_trees(work_tree: str, known: Collection[str]) -> list[str]:
    """Return the linked work trees and submodules whose git directory is not in `known`.

    This includes submodules of another branch that are still checked out.
    """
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
    """Return a submodule's work tree. `seen_at` is the path of `module` in the sandbox, if the agent made it."""
    named = dict(parse(files.read(os.path.join(module, "config"), 1 << 20))).get("core.worktree", "")
    return os.path.normpath(os.path.join(seen_at or module, named))


def _inode(path: str) -> int | None:
    if os.path.lexists(path) and files.has_no_links(os.path.dirname(path)):
        return os.lstat(path).st_ino & 0xFFFFFFFF
    return None


def _refuse_links(paths: Iterator[str]) -> None:
    for path in paths:
        if os.path.islink(path):
            raise SandboxError(f"{path} is a link, which an agent may have planted. Replace it with what it points to.")


def repositories_beneath(root: str, depth: int, is_known: Callable[[str], bool]) -> list[str]:
    """Return the work trees and bare repositories near the top. The search is bounded, so that starts stay fast."""
    found: list[str] = []
    level, budget = [root], MAX_ENTRIES_SEARCHED
    for _level in range(depth):
        folders: list[str] = []
        for folder in level:
            try:
                with os.scandir(folder) as listing:
                    entries = list(itertools.islice(listing, budget))
            except OSError:
                continue
            budget -= len(entries)
            subfolders = [each.path for each in entries if each.is_dir(follow_symlinks=False) and each.name != ".git"]
            folders += itertools.filterfalse(is_known, subfolders)
        level = []
        for folder in folders:
            # access() raises nothing, which halves the cost in a checkout of many folders.
            has_pointer, has_head = os.access(f"{folder}/.git", os.F_OK), os.access(f"{folder}/HEAD", os.F_OK)
            is_repository = has_pointer or (has_head and is_git_directory(folder))
            (found if is_repository else level).append(folder)
    return found
