"""Finds new or changed files of the kinds that editors, shells and agents act on without being asked."""

from __future__ import annotations

import collections
import errno
import os
import time
from collections.abc import Callable
from typing import NamedTuple

from .._system import portable
from . import files

# Lower-case, for file systems that ignore case.
FILES = frozenset((
    ".envrc", ".autoenv", ".autoenv.zsh", ".mise.toml", "mise.toml", ".mise.local.toml", "mise.local.toml",
    ".tool-versions", ".exrc", ".nvimrc", ".nvim.lua", ".lazy.lua", ".vimrc", ".lvimrc", ".dir-locals.el",
    ".dir-locals-2.el", ".gdbinit", ".lldbinit", ".rprofile", ".irbrc", ".pryrc", ".ghci", ".npmrc", ".yarnrc",
    ".yarnrc.yml", ".pnpmfile.cjs", ".devcontainer.json", ".gitmodules", ".lfsconfig", ".pre-commit-config.yaml",
    "lefthook.yml", ".lefthook.yml", "lefthook-local.yml", ".mcp.json", "claude.md", "claude.local.md", "agents.md",
    "gemini.md", ".cursorrules", ".windsurfrules", ".clinerules", ".aider.conf.yml", "opencode.json",
))  # fmt: skip
SUFFIXES = (".code-workspace", ".sublime-project")
# Each folder's sensitive entries, or None if all of them are.
FOLDERS: dict[str, tuple[str, ...] | None] = {
    ".vscode": ("tasks.json", "settings.json", "launch.json", "mcp.json", "extensions.json"),
    ".idea": ("runconfigurations", "watchertasks.xml", "startuptasks.xml", "externaldependencies.xml", "tools"),
    ".claude": ("settings.json", "settings.local.json", "hooks", "commands", "agents", "skills", "rules"),
    ".github": ("workflows", "hooks", "copilot-instructions.md"),
    ".cargo": ("config", "config.toml"),
    **dict.fromkeys((".codex", ".gemini", ".cursor", ".windsurf", ".continue", ".zed", ".helix")),
    **dict.fromkeys((".devcontainer", ".husky", ".githooks", ".hg")),
}
# Every git directory has a HEAD, and git uses a bare one when it is started inside it.
NAMES = FILES | FOLDERS.keys() | {".git", "head"}
SEARCH_SECONDS = 10


class Findings(NamedTuple):
    changed: list[str]
    # Each `.git`, and each folder that looks like a git directory, however old.
    repositories: list[str]
    is_complete: bool


def is_newer(path: str, since: int) -> bool:
    """Return True if the path changed after `since`. For a link, its target counts too."""
    try:
        return portable.changed_at(os.lstat(path)) >= since or portable.changed_at(os.stat(path)) >= since
    except OSError:
        return False


def search(root: str, since: int, is_protected: Callable[[str], bool]) -> Findings:
    """Search breadth first, so that a tree that is too large for the time limit conceals only its deepest files."""
    changed, repositories = [], []
    pending, deadline, is_complete = collections.deque([root]), time.monotonic() + SEARCH_SECONDS, True
    while pending and time.monotonic() < deadline:
        folder = pending.popleft()
        try:
            # Git still works in a folder that cannot be listed.
            if not os.access(folder, os.R_OK | os.X_OK) and is_newer(folder, since):
                os.chmod(folder, os.stat(folder).st_mode | 0o500)
            with os.scandir(folder) as listing:
                for entry in listing:
                    name = entry.name.lower()
                    # A later run could move what is stored in a `.git` to where git finds it.
                    if entry.is_dir(follow_symlinks=False) and not (name == ".git" and is_protected(entry.path)):
                        pending.append(entry.path)
                    if name not in NAMES and not name.endswith(SUFFIXES):
                        continue
                    if name in FOLDERS:
                        changed += _changed_in(entry.path, FOLDERS[name], since)
                    elif name == ".git":
                        repositories.append(os.path.join(folder, name))
                    elif name == "head":
                        if _is_bare(folder):
                            repositories.append(folder)
                    elif is_newer(entry.path, since):
                        changed.append(entry.path)
        except OSError as error:
            is_complete &= error.errno != errno.ENAMETOOLONG
            if is_newer(folder, since):
                changed.append(folder)
    return Findings(list(dict.fromkeys(changed)), list(dict.fromkeys(repositories)), is_complete and not pending)


def _is_bare(folder: str) -> bool:
    """Return True if a folder with a HEAD may be a git directory. A dangling link counts: it may resolve later."""
    present = {name for name in ("commondir", "objects", "refs") if os.path.lexists(os.path.join(folder, name))}
    return "commondir" in present or present == {"objects", "refs"}


def _changed_in(folder: str, sensitive: tuple[str, ...] | None, since: int) -> list[str]:
    try:
        names = [name for name in sorted(os.listdir(folder)) if sensitive is None or name.lower() in sensitive]
        tops = [os.path.join(folder, name) for name in names]
        paths = [path for top in tops for path in (top, *(each for each, _found in files.walk(top)))]
    except OSError:
        return [folder] if is_newer(folder, since) else []
    if changed := [path for path in paths if is_newer(path, since)]:
        return [path for path in changed if not files.is_folder(path)] or changed
    # A folder that was renamed into place, or a link to one, is new while its files are old.
    return [folder] if paths and is_newer(folder, since) else []
