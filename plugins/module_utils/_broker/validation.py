"""The one place where root checks what an ordinary user sends: its size, its shape and the paths in it.

The checkout worker counts as such a user, since it runs git with the person's rights and configuration.
"""

from __future__ import annotations

import functools
import json
import os
import re
import sys
from collections.abc import Sized
from typing import Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

from .._model.errors import SandboxError
from .._model.forbidden import is_private_copy
from .._model.git import GitMount
from .._model.messages import Call, CheckoutClosed, CheckoutReady, NewCopies, NewMatches, WorkerMessage
from .._model.paths import inside_any, is_within
from .._system.checkouts import is_git_directory
from .._system.user_paths import UserPaths

LONGEST_MESSAGE = 4 << 20
# Linux allows a command line and its environment 2 MiB by default, and macOS 1 MiB.
LONGEST_ARGV, MOST_ARGUMENTS = 2 << 20, 100_000
SHORTEN_ARGV = "Pass the rest in a file or on standard input."
# The limits of a worker's message: for each list, and for all values together.
MOST_ITEMS, MOST_VALUES = 10_000, 200_000
# Notes are cut to these sizes rather than refused. Root stores them if the caller has gone.
MOST_NOTES, LONGEST_NOTE = 200, 10_000
LONGEST_PATH, DEEPEST_PATH = 4095, 400
GIT_KEY = re.compile(r"[A-Za-z0-9-]+(\..*)?\.[A-Za-z][\w-]*", re.ASCII)

Shape = TypeVar("Shape")
_fields_of = functools.cache(get_type_hints)


class TooManyValues(ValueError):
    pass


def parse(data: bytes, shape: type[Shape], most_values: int = MOST_VALUES) -> Shape:
    """Return JSON as the given type from `_model/messages.py`. Raise ValueError unless it has exactly that shape."""
    message: Shape = _conform(_load(data, most_values), shape)
    return message


def _load(data: bytes, most_values: int) -> object:
    """Count the values before parsing them, since each takes far more memory as an object than on the wire."""
    # Without escapes, every quote begins or ends a string.
    pieces = data.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 2 * most_values + 1)
    outside_strings = b"".join(pieces[::2])
    if max(len(pieces) // 2, sum(map(outside_strings.count, b",[{"))) > most_values:
        raise TooManyValues
    try:
        # Bytes that are not UTF-8 become surrogates. Old Pythons would take minutes over a number with no end.
        return json.loads(data.decode(errors="surrogateescape"), parse_int=lambda digits: int(digits[:20]))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _conform(value: object, shape: Any) -> Any:
    origin, parts = get_origin(shape), get_args(shape)
    if shape is str and isinstance(value, str):
        # Any string may be given to the kernel. encode() raises ValueError for a surrogate that stands for no byte.
        if b"\0" not in value.encode(errors=sys.getfilesystemencodeerrors()):
            return value
    elif shape is type(value) or (origin is Literal and value in parts):
        return value
    elif origin is Union and parts[1:] == (type(None),):
        return None if value is None else _conform(value, parts[0])
    elif isinstance(value, list):
        if origin is list:
            return [_conform(item, parts[0]) for item in value]
        if origin is tuple and len(value) == len(parts):
            return tuple(map(_conform, value, parts))
        if hasattr(shape, "_fields") and len(value) == len(shape._fields):
            return shape(*map(_conform, value, _fields_of(shape).values()))
    elif isinstance(value, dict):
        if origin is dict:
            return {_conform(key, str): _conform(item, parts[1]) for key, item in value.items()}
        if hasattr(shape, "__required_keys__") and shape.__required_keys__ <= value.keys() <= _fields_of(shape).keys():
            return {key: _conform(item, _fields_of(shape)[key]) for key, item in value.items()}
    raise ValueError(f"a value is not a valid {shape}")


def parse_call(data: bytes) -> Call:
    """Raise SandboxError for a command line that is too long, and ValueError for what our client never sends."""
    too_many = SandboxError(f"the command line has more than {MOST_ARGUMENTS} arguments. {SHORTEN_ARGV}")
    try:
        call = parse(data, Call, MOST_ARGUMENTS + 200)
    except TooManyValues:
        raise too_many from None
    if len(call["argv"]) > MOST_ARGUMENTS:
        raise too_many
    # Root keeps the whole call in memory for as long as the run lasts, so every string in it counts.
    texts = [call["agent"], call["directory"], *call["variables"], *call["variables"].values(), *call["argv"]]
    if (size := sum(len(text.encode(errors="surrogateescape")) + 1 for text in texts)) > LONGEST_ARGV:
        raise argv_too_long(size)
    call["umask"] &= 0o777
    call["directory"] = _in_own_locale(call["directory"])
    call["variables"] = {name: _in_own_locale(value) for name, value in call["variables"].items()}
    return call


def argv_too_long(size: int) -> SandboxError:
    return SandboxError(f"the command line takes {size} bytes, and the limit is {LONGEST_ARGV}. {SHORTEN_ARGV}")


def _in_own_locale(text: str) -> str:
    return os.fsdecode(text.encode(errors="surrogateescape"))


class CheckoutScope(NamedTuple):
    """What root knows by itself about the run, against which it checks the worker's paths."""

    paths: UserPaths
    root: str  # The checkout, or empty if the run has none.
    inside: str  # The folder in the sandbox for private git directories, or empty on a platform without mounts.
    # Root opens the paths with the person's rights. If those are root's own, none may lie outside the checkout.
    is_roots: bool = False


class BadWorkerMessage(SandboxError):
    def __init__(self, problem: str) -> None:
        super().__init__(f"the process that looks after your checkout reported {problem}.")


def parse_worker_message(data: bytes, scope: CheckoutScope) -> WorkerMessage:
    """Raise BadWorkerMessage for anything but a valid message. It looks at paths: call it with the person's rights."""
    try:
        loaded = _load(data, MOST_VALUES)
        shapes = {shape.__name__: shape for shape in get_args(WorkerMessage)}
        if not isinstance(loaded, list) or len(loaded) != 2 or _conform(loaded[0], str) not in shapes:
            raise ValueError("its type is unknown")
        return _check_content(_conform(loaded[1], shapes[loaded[0]]), scope)
    except TooManyValues:
        raise BadWorkerMessage(f"more than {MOST_VALUES} values at once. Use a smaller checkout") from None
    except ValueError:
        raise BadWorkerMessage("something malformed") from None


def _check_content(message: WorkerMessage, scope: CheckoutScope) -> WorkerMessage:
    if isinstance(message, (CheckoutReady, CheckoutClosed)):
        notes = [note[:LONGEST_NOTE] for note in message.notes[:MOST_NOTES]]
        if len(message.notes) > MOST_NOTES:
            notes.append(f"{len(message.notes) - MOST_NOTES} more notes were left out.")
        message = message._replace(notes=notes)
    elif not isinstance(message, (NewMatches, NewCopies)):
        return message._replace(reason=message.reason[:LONGEST_NOTE])
    if (count := max(len(field) for field in message if isinstance(field, Sized))) > MOST_ITEMS:
        raise BadWorkerMessage(f"{count} paths or settings, and the limit is {MOST_ITEMS}. Use a smaller checkout")
    if isinstance(message, NewMatches):
        _require_in_checkout(scope, *message.paths)
    elif isinstance(message, NewCopies):
        for mount in message.mounts:
            _require_in_checkout(scope, mount.target)
            _check_mount(mount, scope)
    elif isinstance(message, CheckoutReady):
        _check_checkout(message, scope)
    return message


def _check_checkout(ready: CheckoutReady, scope: CheckoutScope) -> None:
    for mount in ready.mounts:
        _check_mount(mount, scope)
    _require_in_checkout(scope, *ready.hidden, *ready.tracked, *ready.git_dirs)
    if not {mount.source for mount in ready.mounts}.issuperset(ready.git_dirs.values()):
        raise BadWorkerMessage("a private git directory that is not among its mounts")
    # A repository lies in the checkout, or around it.
    _require_usable(*ready.repositories)
    _require_in_checkout(scope, *(top for top in ready.repositories if not is_within(scope.root, top)))
    for name, source in ready.instructions:
        _require_usable(f"/{name}", source)
        if scope.is_roots or not inside_any(f"~/{name}", scope.paths.instructions):
            raise BadWorkerMessage(f"~/{name}, which is not in files.instructions")
    for key, _value in ready.git_config:
        if not GIT_KEY.fullmatch(key):
            raise BadWorkerMessage(f"the git setting {key[:200]!r}, which is no valid name")


def _check_mount(mount: GitMount, scope: CheckoutScope) -> None:
    if not scope.root:
        raise BadWorkerMessage("a mount, although the run has no checkout")
    _require_usable(mount.source, mount.target)
    # With shared git, a linked work tree's real git directory is mounted at its own path.
    if mount.target != mount.source and not (scope.inside and is_within(mount.target, scope.inside)):
        _require_in_checkout(scope, mount.target)
    if is_within(mount.source, scope.root) or is_private_copy(mount.source, scope.paths.home):
        return
    if scope.is_roots:
        raise BadWorkerMessage(f"{mount.source}, which lies outside root's checkout. Use a clone that stands alone")
    if _is_in_git_directory(mount.source, scope.paths.home):
        return
    # A repository may read objects from any folder in the workspaces.
    if mount.write or not scope.paths.is_shareable(mount.source):
        raise BadWorkerMessage(f"{mount.source}, which is part of neither the checkout nor a git directory")


def _is_in_git_directory(path: str, home: str) -> bool:
    """A home and the folders above it never count, whatever they hold."""
    while not is_within(home, path):
        if is_git_directory(path):
            return True
        path = os.path.dirname(path)
    return False


def _require_in_checkout(scope: CheckoutScope, *paths: str) -> None:
    _require_usable(*paths)
    for path in paths:
        if not scope.root or not is_within(path, scope.root):
            raise BadWorkerMessage(f"{path}, which lies outside the checkout")


def _require_usable(*paths: str) -> None:
    for path in paths:
        if not is_usable_path(path):
            raise BadWorkerMessage(f"the path {path[:200]!r}, which is too long, too deep or not in normal form")


def normalized(path: str) -> str:
    """Unlike os.path.normpath, this also reduces a leading // to /."""
    return os.path.normpath("/" + path.lstrip("/"))


def is_usable_path(path: str) -> bool:
    """Return True for an absolute POSIX path in normal form that is short enough to mount on."""
    return path == normalized(path) and len(os.fsencode(path)) <= LONGEST_PATH and path.count("/") <= DEEPEST_PATH
