"""Preserves the work trees and submodules that the agent added.

Their git directories lie inside the private git directory, which is deleted after the run.
"""

from __future__ import annotations

import os

from .._model.errors import SandboxError
from .._system.checkouts import is_git_directory
from . import files, hook_quarantine, index, refs
from .objects import scratch_git
from .repository import Repository, git_directories, submodule_tree_of, work_tree_of
from .run_record import Record


def adopt(repository: Repository, record: Record, may_use_branches: bool, notes: list[str]) -> None:
    """Call this after the agent's commits were imported. Messages for the user are appended to `notes`."""
    folder = os.path.join(record.private, "worktrees")
    for name in files.names_in(folder):
        notes += _adopt_work_tree(repository, record, os.path.join(folder, name), may_use_branches)
    modules = [path for path, _found in files.walk(os.path.join(record.private, "modules")) if is_git_directory(path)]
    for module in sorted(modules, reverse=True):
        _adopt_submodule(repository, record, module)


def _points_to(repository: Repository, record: Record, tree: str, git_dir: str) -> bool:
    """Return True if `tree` lies in the checkout, and its .git file points to the sandbox's path for `git_dir`."""
    if tree == repository.work_tree or not files.is_within(tree, repository.work_tree) or not files.has_no_links(tree):
        return False
    named = files.read_text(os.path.join(tree, ".git")).removeprefix("gitdir: ").rstrip("\r\n")
    return os.path.normpath(os.path.join(tree, named)) == _path_in_sandbox(record, git_dir)


def _path_in_sandbox(record: Record, path: str) -> str:
    return os.path.normpath(os.path.join(str(record.fields.get("seen_at")), files.relative(path, record.private)))


def _adopt_work_tree(repository: Repository, record: Record, linked: str, may_use_branch: bool) -> list[str]:
    tree = work_tree_of(linked)
    agent_refs = refs.read_files(linked, record.private)
    commit = refs.resolve(agent_refs, "HEAD")
    if not commit or not _points_to(repository, record, tree, linked):
        return []
    branch = refs.branch_of(agent_refs["HEAD"]) or ""
    now = refs.read(repository)
    is_free = branch not in {*refs.heads_elsewhere(repository), refs.branch_of(now.get("HEAD"))}
    is_usable = is_free and branch.startswith("refs/heads/") and refs.is_safe_name(branch) and now.get(branch) == commit
    # Git adds a work tree only in an empty folder.
    empty = record.path("adopted", os.path.basename(tree))
    if may_use_branch and is_usable:
        repository.git("worktree", "add", "--no-checkout", empty, branch.removeprefix("refs/heads/"))
    else:
        repository.git("worktree", "add", "--no-checkout", "--detach", empty, commit)
    own = git_directories(empty)[0]
    files.remove(empty)
    files.write(os.path.join(own, "gitdir"), os.path.join(tree, ".git\n"))
    files.write(os.path.join(tree, ".git"), f"gitdir: {own}\n")
    scratch_git(repository, record, GIT_INDEX_FILE=os.path.join(own, "index"))("read-tree", commit)
    if _staged(linked, repository.algorithm) == _staged(own, repository.algorithm):
        return []
    name = files.relative(tree, repository.work_tree)
    return [f"The agent's work tree {name} has its files and commits, but not what it had staged there."]


def _staged(git_dir: str, algorithm: str) -> dict[tuple[bytes, int], object] | None:
    try:
        return {key: entry.content for key, entry in index.scan(files.read(os.path.join(git_dir, "index")), algorithm)}
    except SandboxError:
        return None


def _adopt_submodule(repository: Repository, record: Record, module: str) -> None:
    """Turn a new submodule into a nested repository. The user decides whether to add it."""
    tree = submodule_tree_of(module, _path_in_sandbox(record, module))
    if not _points_to(repository, record, tree, module):
        raise SandboxError(f"{files.relative(module, record.private)} is the repository of a submodule that is gone.")
    # Without this file, the quarantine also drops core.worktree, which the move would make wrong.
    os.unlink(os.path.join(tree, ".git"))
    for path in hook_quarantine.quarantine(module):
        files.remove(path)
    os.rename(module, os.path.join(tree, ".git"))
