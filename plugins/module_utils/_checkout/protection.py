"""What the person's git runs or obeys in a work tree, and how to keep the agent from writing there."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from . import files
from .config import Config

INCLUDE = re.compile(r"include(if\..*)?\.path")
COMMAND = re.compile(
    r"core\.(fsmonitor|sshcommand|editor|pager|askpass|gitproxy|alternaterefscommand)|sequence\.editor|interactive\.difffilter|pager\..+"
    r"|filter\..+\.(clean|smudge|process)|diff\.external|diff\..+\.(command|textconv)|merge\..+\.driver|(diff|merge)tool\..+\.(cmd|path)"
    r"|credential\.(.+\.)?helper|gpg\.(.+\.)?(program|defaultkeycommand)|hook\..+\.command|trailer\..+\.(cmd|command)"
)
INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|perl|ruby|node|php|pwsh|env|exec")
PLAIN_WORD = re.compile(r"[\w~./][\w./ @+-]*")
TOP_LEVEL = re.compile(r"(\$\(|`)git rev-parse --show-toplevel[)`]|\$\{?PWD\}?")
MOST_LINKS = 40


class Named(NamedTuple):
    path: str
    # Git reads an included file, and stops at a folder in its place. For all else a folder serves, which git does not list.
    is_file: bool = False


def named_by(config: Config, work_tree: str, hooks: str | None) -> Iterator[Named]:
    """Absolute paths, which need not exist. `hooks` is the repository's own folder of them."""
    yield from (Named(origin, is_file=True) for origin in {each.origin for each in config.settings} if os.path.isabs(origin))
    hook_folders = [hooks] if hooks else []
    for key, value, origin, _local in config.settings:
        if INCLUDE.fullmatch(key) and value:
            yield Named(os.path.join(os.path.dirname(origin), os.path.expanduser(value)), is_file=True)
        elif key == "core.hookspath" and value:
            hook_folders.append(os.path.join(work_tree, os.path.expanduser(value)))
        elif COMMAND.fullmatch(key):
            yield from map(Named, _scripts(value, work_tree))
    for folder in hook_folders:
        # Husky's hooks in `_` only call the scripts beside it.
        above, name = os.path.split(folder.rstrip("/"))
        for each in (above, folder) if name == "_" else (folder,):
            yield Named(each)
            with contextlib.suppress(OSError), os.scandir(each) as entries:
                yield from [Named(entry.path) for entry in entries if entry.is_symlink()]


def _scripts(command: str, work_tree: str) -> Iterator[str]:
    command = TOP_LEVEL.sub(".", command.lstrip("!"))
    try:
        words = shlex.split(command)
    except ValueError:
        words = command.split()
    is_program, follows_interpreter = True, False
    for word in words:
        path = os.path.join(work_tree, os.path.expanduser(word.rstrip(";")))
        would_run = (is_program and "/" in word) or (follows_interpreter and ("/" in word or "." in word))
        if (os.path.isfile(path) and ("/" in word or not is_program)) or (would_run and PLAIN_WORD.fullmatch(word) and not os.path.isdir(path)):
            yield path
        elif follows_interpreter and " " in word:
            yield from _scripts(word, work_tree)
        follows_interpreter = bool(INTERPRETER.fullmatch(os.path.basename(word))) or (follows_interpreter and word.startswith("-") and word != "-m")
        is_program = word in ("|", "&&", "||") or word.endswith(";") or (is_program and "=" in word)


def trace(path: str) -> tuple[str, list[str]]:
    """Where a path leads, and the links on the way."""
    drive, rest = os.path.splitdrive(path)
    here, pending, links = drive + os.sep, rest.replace(os.sep, "/").split("/")[::-1], list[str]()
    while pending:
        step = os.path.normpath(os.path.join(here, pending.pop()))
        if len(links) < MOST_LINKS and os.path.islink(step):
            links.append(step)
            target = os.readlink(step)
            pending += target.split("/")[::-1]
            here = os.sep if target.startswith("/") else here
        else:
            here = step
    return here, links


def stand_in(named: Named) -> tuple[str, list[str]]:
    """Something to mount on in place of a path that is missing. Returns it, and all that was made."""
    missing, path = [], named.path
    while not os.path.lexists(path):
        missing.append(path)
        path = os.path.dirname(path)
    if missing and not (os.path.isdir(path) and os.access(path, os.W_OK)):
        return path, []
    for each in reversed(missing):
        if each == named.path and named.is_file:
            files.write(each, b"")
        else:
            os.mkdir(each)
    return named.path, missing


def clear_away(stand_ins: set[str]) -> None:
    """Leaves those that somebody has filled."""
    for path in sorted(stand_ins, reverse=True):
        with contextlib.suppress(OSError):
            if files.is_direct(path) and os.path.isdir(path):
                os.rmdir(path)
            elif files.is_direct(path) and not os.path.getsize(path):
                os.unlink(path)
