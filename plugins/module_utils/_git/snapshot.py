"""The index as it was at the start, and a copy of it, without making the start wait for a large one."""

from __future__ import annotations

import contextlib
import mmap
import os
import stat
import threading
from typing import Union

from .._system import portable
from . import files

# Search it with find(): `in` takes a mapping for a list of single bytes.
Content = Union[bytes, mmap.mmap]

LARGE = 1 << 18


def take(path: str) -> Content:
    """Git replaces an index and never writes into one, so a mapping does not change."""
    with contextlib.suppress(OSError), open(os.open(path, portable.READ_FLAGS), "rb") as file:
        found = os.fstat(file.fileno())
        if (
            stat.S_ISREG(found.st_mode)
            and LARGE <= found.st_size <= files.LARGEST_FILE
            and (content := portable.mapped(file.fileno()))
        ):
            return content
    return files.read(path)


def date(file: str | int, moment: int | None) -> None:
    """Git looks into files that are as new as the index. A copy with a later date would pass their changes over."""
    if moment:
        os.utime(file, ns=(moment, moment))


def copy(content: Content, path: str, moment: int | None) -> threading.Thread | None:
    """May return a thread that still writes. Until that is done, whoever opens the copy waits."""
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(open(path, "xb"))
        if len(content) >= LARGE and stack.enter_context(portable.lease(file.fileno())):
            # Should the disk fill, the copy is damaged, and is not taken for an empty index.
            file.truncate(len(content))
            held = stack.pop_all()

            def finish() -> None:
                with contextlib.suppress(OSError), held:
                    file.write(content)
                    file.flush()
                    date(file.fileno(), moment)

            writer = threading.Thread(target=finish)
            writer.start()
            return writer
        file.write(content)
    date(path, moment)
    return None
