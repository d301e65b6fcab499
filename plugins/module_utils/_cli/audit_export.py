"""`audit --format ocsf`: prints an event a line, and with a cursor file, only those that it has not printed before."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import stat
import sys
import tempfile
from collections.abc import Iterator

from .._model.errors import SandboxError
from .._model.ocsf import event_for
from .._model.results import FORMAT_VERSION, record_text
from .._system.exits import print_error
from .._system.files import read_text, unlink
from .audit_reader import DAMAGED, Position, TrailReader
from .context import Ask


def export(ask: Ask, since: float, agents: list[str], cursor_file: str | None) -> bool:
    """Return False if records are missing from the output."""
    host, output = socket.gethostname(), sys.stdout.buffer
    with _cursor(cursor_file) as positions:
        reader = TrailReader(ask, positions)
        for record in reader.records(since):
            if not agents or record["agent"] in agents:
                output.write(json.dumps(event_for(record, host), separators=(",", ":")).encode() + b"\n")
        # The cursor moves only once the events are safe. A crash in between repeats events, and loses none.
        output.flush()
        if cursor_file and stat.S_ISREG(os.fstat(output.fileno()).st_mode):
            os.fsync(output.fileno())
        positions.update(reader.positions)
    for chain, count in reader.missed.items():
        print_error(f"{count} records of the chain {chain} expired before they were read. Export more often.")
    if reader.is_damaged:
        print_error(DAMAGED)
    return not reader.is_damaged and not reader.missed


@contextlib.contextmanager
def _cursor(path: str | None) -> Iterator[dict[str, Position]]:
    """Yield the stored positions, and store them again if the block changes them and succeeds."""
    if not path:
        yield {}
        return
    before = _read_cursor(path)
    positions = dict(before)
    try:
        # Made first, so that nothing is printed if the cursor could not be stored.
        fd, temporary = tempfile.mkstemp(dir=os.path.dirname(path) or ".")
    except OSError as error:
        raise SandboxError(f"--cursor-file: cannot write in the folder of {path}: {error.strerror}.", "usage") from None
    try:
        with open(fd, "w", encoding="ascii") as file:
            yield positions
            if positions == before:
                return
            file.write(record_text({"chains": positions}))
            file.flush()
            os.fsync(fd)
        os.replace(temporary, path)
    finally:
        unlink(temporary)


def _read_cursor(path: str) -> dict[str, Position]:
    try:
        if not (text := read_text(path)):
            return {}
        stored = json.loads(text)
        if stored["version"] == FORMAT_VERSION:
            chains = stored["chains"].items()
            return {name: Position(number=int(each["number"]), hash=str(each["hash"])) for name, each in chains}
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    remedy = "Name another file, or delete this one to get every record again."
    raise SandboxError(f"--cursor-file: {path} is not a cursor of this release. {remedy}", "usage")
