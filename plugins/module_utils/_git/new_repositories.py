"""Work trees and submodules that the agent added. Their git directories lie in the private one, which is about to go."""

from __future__ import annotations

import os

from .._model.errors import SandboxError
from .._system.checkouts import is_git_directory
from . import files, hook_quarantine, index, refs
from .objects import scratch_git
from .repository import Repository, git_directories, submodule_tree_of, work_tree_of
from .run_record import Record


def adopt(repository: Repository, record: Record, on_branches: bool, told: list[str]) -> None:
    """After the agent's commits have arrived. Lines for the person are added to `told`."""
    folder = os.path.join(record.private, "worktrees")
    for name in files.names_in(folder):
        told += _adopt_work_tree(repository, record, os.path.join(folder, name), on_branches)
    modules = [path for path, _found in files.walk(os.path.join(record.private, "modules")) if is_git_directory(path)]
    for module in sorted(modules, reverse=True):
        _adopt_submodule(repository, record, module)


def _awaits(repository: Repository, record: Record, tree: str, git_dir: str) -> bool:
    """Whether a folder of the checkout points to `git_dir`, as the agent saw that."""
    if tree == repository.work_tree or not files.is_within(tree, repository.work_tree) or not files.is_direct(tree):
        return False
    named = files.read_text(os.path.join(tree, ".git")).removeprefix("gitdir: ").rstrip("\r\n")
    return os.path.normpath(os.path.join(tree, named)) == _as_seen(record, git_dir)


def _as_seen(record: Record, path: str) -> str:
    return os.path.normpath(os.path.join(str(record.facts.get("seen_at")), files.relative(path, record.private)))


def _adopt_work_tree(repository: Repository, record: Record, linked: str, on_branch: bool) -> list[str]:
    tree = work_tree_of(linked)
    left = refs.read_files(linked, record.private)
    commit = refs.resolve(left, "HEAD")
    if not commit or not _awaits(repository, record, tree, linked):
        return []
    branch = refs.branch_of(left["HEAD"]) or ""
    now = refs.read(repository)
    is_free = branch not in {*refs.heads_elsewhere(repository), refs.branch_of(now.get("HEAD"))}
    follows = (
        on_branch and is_free and branch.startswith("refs/heads/") and refs.is_fit(branch) and now.get(branch) == commit
    )
    # Git adds a work tree only in an empty folder.
    empty = record.path("adopted", os.path.basename(tree))
    repository.git(
        "worktree",
        "add",
        "--no-checkout",
        *([empty, branch.removeprefix("refs/heads/")] if follows else ["--detach", empty, commit]),
    )
    own = git_directories(empty)[0]
    files.remove(empty)
    files.write(os.path.join(own, "gitdir"), os.path.join(tree, ".git\n"))
    files.write(os.path.join(tree, ".git"), f"gitdir: {own}\n")
    scratch_git(repository, record, GIT_INDEX_FILE=os.path.join(own, "index"))("read-tree", commit)
    if _staged(linked, repository.algorithm) == _staged(own, repository.algorithm):
        return []
    return [
        f"The agent's work tree {files.relative(tree, repository.work_tree)} has its files and commits, but not what it had staged there."
    ]


def _staged(git_dir: str, algorithm: str) -> dict[tuple[bytes, int], object] | None:
    try:
        return {key: entry.content for key, entry in index.scan(files.read(os.path.join(git_dir, "index")), algorithm)}
    except SandboxError:
        return None


def _adopt_submodule(repository: Repository, record: Record, module: str) -> None:
    """It becomes a nested repository, and the person decides whether to add it."""
    tree = submodule_tree_of(module, _as_seen(record, module))
    if not _awaits(repository, record, tree, module):
        raise SandboxError(f"{files.relative(module, record.private)} is the repository of a submodule that is gone.")
    # First, so that core.worktree, which the move would make wrong, is dropped with the rest.
    os.unlink(os.path.join(tree, ".git"))
    for path in hook_quarantine.disarm(module):
        files.remove(path)
    os.rename(module, os.path.join(tree, ".git"))
