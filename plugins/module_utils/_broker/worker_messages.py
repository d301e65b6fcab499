"""The messages that a person's worker sends to root, and the one place where root checks them.

The worker runs git with the person's rights and configuration, so every message is treated as hostile.
To add a kind of message, give it a NamedTuple in `Message` and a function in `_READERS`.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, Union

from .._model.errors import SandboxError
from .._model.git import GitMount
from .._model.paths import is_within
from .._platform.posix.privileged.locations import is_usable_path
from .._system.checkouts import is_git_directory
from .._system.user_paths import UserPaths

LONGEST_MESSAGE = 4 << 20
MOST_ITEMS = 10_000
# Notes are cut to these sizes rather than refused. Root stores them if the caller has gone.
MOST_NOTES, LONGEST_NOTE = 200, 10_000

GIT_KEY = re.compile(r"[A-Za-z0-9-]+(\..*)?\.[A-Za-z][\w-]*", re.ASCII)


class Opening(NamedTuple):
    """The checkout is ready for the run."""

    mounts: list[GitMount]
    hidden: list[str]
    git_config: list[tuple[str, str]]
    # Each work tree's private git directory.
    git_dirs: dict[str, str]
    search_path: list[str]
    notes: list[str]
    # For a platform that hides by pattern: the matches that git holds, and the folders that patterns count from.
    tracked: Sequence[str] = ()
    repositories: Sequence[str] = ()


class NewMatches(NamedTuple):
    """These matches of `files.hide` have appeared during the run."""

    paths: list[str]


class EndRun(NamedTuple):
    """The worker can no longer keep matches hidden, and waits for the run to be ended."""

    reason: str


class Closing(NamedTuple):
    """The worker has handed the run's commits back, and exits."""

    notes: list[str]


class Failure(NamedTuple):
    """The worker has given up, and exits."""

    reason: str


Message = Union[Opening, NewMatches, EndRun, Closing, Failure]


class Scope(NamedTuple):
    """What root knows by itself about the run, against which it checks the worker's paths."""

    places: UserPaths
    # The checkout, or empty if the run has none.
    root: str
    # The folder in the sandbox for private git directories, or empty on a platform without mounts.
    inside: str


class BadMessage(SandboxError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"the process that looks after your checkout reported {problem}.")


def encode(message: Message) -> bytes:
    return json.dumps([type(message).__name__, *message]).encode()


def decode(data: bytes, scope: Scope) -> Message:
    """Raises BadMessage for anything but a sound message. Call this with the person's rights: it looks at paths."""
    try:
        kind, *fields = _list(json.loads(data))
        return _READERS[_text(kind)](scope, *fields)
    except (ValueError, TypeError, KeyError, RecursionError):
        raise BadMessage("something malformed") from None


def _opening(scope: Scope, *fields: object) -> Opening:
    mounts, hidden, config, git_dirs, search_path, notes, tracked, repositories = fields
    checked_mounts = [_mount(scope, *_list(mount)) for mount in _list(mounts)]
    return Opening(
        mounts=checked_mounts,
        hidden=[_path_in_checkout(scope, path) for path in _list(hidden)],
        git_config=[_git_setting(*_list(pair)) for pair in _list(config)],
        git_dirs=_git_dirs(scope, git_dirs, {mount.source for mount in checked_mounts}),
        search_path=[_text(folder) for folder in _list(search_path)],
        notes=_notes(notes),
        tracked=tuple(_path_in_checkout(scope, path) for path in _list(tracked)),
        repositories=tuple(_repository(scope, path) for path in _list(repositories)),
    )


def _new_matches(scope: Scope, paths: object) -> NewMatches:
    return NewMatches([_path_in_checkout(scope, path) for path in _list(paths)])


def _end_run(_scope: Scope, reason: object) -> EndRun:
    return EndRun(_note(reason))


def _closing(_scope: Scope, notes: object) -> Closing:
    return Closing(_notes(notes))


def _failure(_scope: Scope, reason: object) -> Failure:
    return Failure(_note(reason))


_READERS: dict[str, Callable[..., Message]] = {
    "Opening": _opening,
    "NewMatches": _new_matches,
    "EndRun": _end_run,
    "Closing": _closing,
    "Failure": _failure,
}


def _list(value: object) -> list[object]:
    if not isinstance(value, list):
        raise TypeError
    if len(value) > MOST_ITEMS:
        raise BadMessage(f"{len(value)} paths or settings, and the limit is {MOST_ITEMS}. Use a smaller checkout")
    return value


def _text(value: object) -> str:
    """Text that can be given to the kernel. fsencode() raises ValueError for a character that no name can hold."""
    if not isinstance(value, str) or b"\0" in os.fsencode(value):
        raise TypeError
    return value


def _note(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value[:LONGEST_NOTE]


def _notes(value: object) -> list[str]:
    if not isinstance(value, list):
        raise TypeError
    left_out = [f"{len(value) - MOST_NOTES} more notes were left out."] if len(value) > MOST_NOTES else []
    return [*map(_note, value[:MOST_NOTES]), *left_out]


def _path(value: object) -> str:
    if not is_usable_path(path := _text(value)):
        raise BadMessage(f"the path {path[:200]!r}, which is too long, too deep or not in normal form")
    return path


def _path_in_checkout(scope: Scope, value: object) -> str:
    path = _path(value)
    if not scope.root or not is_within(path, scope.root):
        raise BadMessage(f"{path}, which lies outside the checkout")
    return path


def _repository(scope: Scope, value: object) -> str:
    """The top of a repository in the checkout, or of the one around it."""
    path = _path(value)
    return path if is_within(scope.root, path) else _path_in_checkout(scope, path)


def _mount(scope: Scope, source: object, target: object, write: object) -> GitMount:
    if not isinstance(write, bool) or not scope.root:
        raise TypeError
    mount = GitMount(_path(source), _path(target), write)
    # With shared git, a linked work tree's real git directory is shown where it is.
    if mount.target != mount.source and not (scope.inside and is_within(mount.target, scope.inside)):
        _path_in_checkout(scope, mount.target)
    if is_within(mount.source, scope.root) or _is_in_git_directory(mount.source, scope.places.home):
        return mount
    # A repository may borrow objects from any folder in the workspaces.
    if not write and scope.places.is_shareable(mount.source):
        return mount
    raise BadMessage(f"{mount.source}, which is part of neither the checkout nor a git directory")


def _is_in_git_directory(path: str, home: str) -> bool:
    """A home and the folders above it never count, whatever they hold."""
    while not is_within(home, path):
        if is_git_directory(path):
            return True
        path = os.path.dirname(path)
    return False


def _git_setting(key: object, value: object) -> tuple[str, str]:
    if not GIT_KEY.fullmatch(name := _text(key)):
        raise BadMessage(f"the git setting {name[:200]!r}, which is no valid name")
    return name, _text(value)


def _git_dirs(scope: Scope, value: object, sources: set[str]) -> dict[str, str]:
    if not isinstance(value, dict):
        raise TypeError
    git_dirs = {_path_in_checkout(scope, tree): _path(value[tree]) for tree in _list(list(value))}
    if not sources.issuperset(git_dirs.values()):
        raise BadMessage("a private git directory that is not among its mounts")
    return git_dirs
