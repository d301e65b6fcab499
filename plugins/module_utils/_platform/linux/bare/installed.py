"""Finds installed agents by the names of files and folders. It opens no file, and runs with its owner's rights."""

from __future__ import annotations

import errno
import itertools
import os
from collections.abc import Iterable, Iterator

from ...._model import layout
from ...._model.known_agents import KNOWN_AGENTS, Match, Places, match_command, match_folder

MOST_NAMES = 1000
# The person could not start a program there either.
NOTHING_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES, errno.ENAMETOOLONG)


def match_program(path: str) -> Match | None:
    """Return the agent that a program on PATH belongs to. A link to our own program belongs to none."""
    real = os.path.realpath(path)
    if real == os.path.realpath(layout.PROGRAM):
        return None
    return match_folder(real) or match_command(os.path.basename(path), real)


def is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


class FolderSearch:
    def __init__(self, top: str, places: Places) -> None:
        self._top, self._places = top, places
        self._error: OSError | None = None

    def matches(self) -> Iterator[Match]:
        """Yield each copy once. If a folder could not be searched, raise its OSError after all the others."""
        seen = set()
        for match in filter(None, self._candidates()):
            if match not in seen:
                seen.add(match)
                yield match
        if self._error:
            raise self._error

    def _candidates(self) -> Iterator[Match | None]:
        places = self._places
        for prefix in self._folders(places.prefixes):
            yield from self._programs(f"{prefix}/bin")
            yield from self._npm_packages(f"{prefix}/lib/node_modules")
        for folder in self._folders(places.programs):
            yield from self._programs(folder)
        for folder in self._folders(places.npm):
            yield from self._npm_packages(folder)
        for folder in self._folders(places.pip):
            yield from map(_match_package, self._existing(folder, (agent.pip for agent in KNOWN_AGENTS)))
        for folder in self._folders(places.extensions):
            yield from (_match_package(f"{folder}/{name}") for name in self._names(folder))

    def _programs(self, folder: str) -> Iterator[Match | None]:
        commands = (command for agent in KNOWN_AGENTS for command in agent.commands)
        return map(match_program, filter(is_program, self._existing(folder, commands)))

    def _npm_packages(self, folder: str) -> Iterator[Match | None]:
        return map(_match_package, self._existing(folder, (agent.npm for agent in KNOWN_AGENTS)))

    def _folders(self, patterns: Iterable[str]) -> Iterator[str]:
        """One pattern is expanded at a time, so that a folder that hangs loses none of the earlier results."""
        return (folder for pattern in patterns for folder in self._expand(pattern))

    def _expand(self, pattern: str) -> list[str]:
        paths = [self._top.rstrip("/")]
        for part in pattern.split("/"):
            if part == "*":
                paths = self._limited(f"{path}/{name}" for path in paths for name in self._names(path))
            else:
                paths = [found for path in paths for found in self._existing(path, [part])]
        return paths

    def _existing(self, folder: str, names: Iterable[str]) -> Iterator[str]:
        for name in filter(None, names):
            try:
                os.stat(f"{folder}/{name}")
            except OSError as error:
                self._note(error)
            else:
                yield f"{folder}/{name}"

    def _names(self, folder: str) -> list[str]:
        try:
            with os.scandir(folder) as entries:
                return self._limited(entry.name for entry in entries)
        except OSError as error:
            self._note(error)
            return []

    def _limited(self, names: Iterator[str]) -> list[str]:
        first = list(itertools.islice(names, MOST_NAMES))
        if next(names, None):
            self._note(OSError(f"a folder has more than {MOST_NAMES:,} entries"))
        return first

    def _note(self, error: OSError) -> None:
        if error.errno not in NOTHING_THERE:
            self._error = error


def _match_package(path: str) -> Match | None:
    """Version managers link several names to one folder, so the real path is preferred."""
    return match_folder(os.path.realpath(path)) or match_folder(path)
