"""Chooses which of a person's instructions and skills a run is shown on Windows. The person runs this."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..._git.instructions import MOST_PIECES, SKILL_FILE, find_instructions
from ..._system.user_paths import UserPaths


def shown_instructions(paths: UserPaths, patterns: list[str], notes: list[str]) -> list[str]:
    """Return the names in the home of files and of whole skills. No link or junction is followed."""
    pieces = find_instructions(paths, patterns, notes)
    names = [name for piece, _source in pieces for name in _files_and_skills(paths.home, piece, notes)]
    if len(names) > MOST_PIECES:
        notes.append(f"only {MOST_PIECES} of your {len(names)} instructions, skills and commands are shown.")
    return names[:MOST_PIECES]


def _files_and_skills(home: str, name: str, notes: list[str]) -> Iterator[str]:
    """Any other folder is shown file by file, so that the agent's own of that name stays writable."""
    path = os.path.normpath(os.path.join(home, name))
    if os.path.normcase(os.path.realpath(path)) != os.path.normcase(path):
        notes.append(f"~/{name} is not shown: it leads through a link or a junction.")
    elif os.path.isfile(path) or os.path.isfile(os.path.join(path, SKILL_FILE)) or name.endswith("/node_modules"):
        yield name
    else:
        for inner in sorted(os.listdir(path)):
            yield from _files_and_skills(home, f"{name}/{inner}", notes)
