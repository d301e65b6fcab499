"""Keeps the links in an instance's home that lead to the person's instructions and skills."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator

from ...._model.paths import inside_any, is_within
from ...._state.state_file import read_or_empty, write_record
from .folders import put_link, remove_link
from .instances import Identity


def around(pieces: Iterable[tuple[str, str]], taken: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the pieces that leave the names in `taken` free. A folder that holds one is shown entry by entry."""
    for name, source in pieces:
        if inside_any(name, taken):
            continue
        if not any(is_within(other, name) for other in taken):
            yield name, source
            continue
        with contextlib.suppress(OSError), os.scandir(source) as listing:
            entries = [(f"{name}/{entry.name}", entry.path) for entry in listing if not entry.is_symlink()]
            yield from around(entries, taken)


def replace_links(identity: Identity, home: str, links: dict[str, str]) -> None:
    """Make these links, and remove those of earlier runs, which a tool would trip over."""
    record = f"{identity.folder}/instructions.json"
    earlier: list[str] = read_or_empty(record).get("links", [])
    for name in set(earlier) - set(links):
        remove_link(home, name)
    if earlier != list(links):
        write_record(record, {"links": list(links)})
    for name, source in links.items():
        put_link(home, name, source, identity.number)
