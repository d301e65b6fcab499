"""One chain of the audit trail: JSON lines, each with the hash of the one before, in a bounded series of files.

The file of heads says which numbers each chain must have, so that records cannot go missing at either end.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterator, Mapping
from typing import Any, TypedDict

from .._model import layout
from .._model.audit import EventName, Record
from .._model.results import FORMAT_VERSION
from .._system import locks
from .._system.files import READ_WRITE, sync_folder, unlink
from .state_file import DamagedRecord, StateFile

SEGMENT_BYTES, MOST_SEGMENTS = 1 << 20, 32
SEGMENT_SUFFIX = ".jsonl"


class Head(TypedDict):
    first: int
    last: int
    hash: str


def heads_file() -> StateFile:
    return StateFile(f"{layout.audit_folder()}/heads.json", "chains")


def read_heads() -> dict[str, Head]:
    heads: dict[str, Head] = heads_file().read().get("chains", {})
    return heads


@contextlib.contextmanager
def locked() -> Iterator[None]:
    """Hold this to change anything in the trail."""
    with contextlib.suppress(FileExistsError):
        os.mkdir(layout.audit_folder(), 0o700)
    with open(os.open(f"{layout.audit_folder()}/lock", READ_WRITE, 0o600), "rb") as file:
        locks.lock(file.fileno())
        yield


def line_of(record: Mapping[str, object]) -> bytes:
    """Return the record with its hash in front, which is the SHA-256 of the record's JSON without it."""
    text = json.dumps(record, separators=(",", ":")).encode()
    return b'{"hash":"%b",%b\n' % (hashlib.sha256(text).hexdigest().encode(), text[1:])


class Chain:
    def __init__(self, name: str) -> None:
        self.name, self.folder = name, f"{layout.audit_folder()}/{name}"

    def create(self) -> None:
        with contextlib.suppress(FileExistsError):
            os.mkdir(self.folder, 0o700)

    def files(self, suffix: str = SEGMENT_SUFFIX) -> list[str]:
        """Segments are named by the number of their first record, so the oldest comes first."""
        names = os.listdir(self.folder) if os.path.isdir(self.folder) else []
        return sorted(name for name in names if name.endswith(suffix))

    def read(self, segment: str) -> bytes:
        """Return the segment's whole lines. A power cut or a full disk can leave half of one at the end."""
        with open(f"{self.folder}/{segment}", "rb") as file:
            data = file.read()
        return data[: data.rfind(b"\n") + 1]

    def append(self, event: EventName, agent: str | None, person: str | None, details: Mapping[str, Any]) -> None:
        """Call this in a block of locked(), and seal() some time later."""
        self.create()
        head, segment, lines = self._end()
        number = head["last"] + 1
        record: Record = {"version": FORMAT_VERSION, "chain": self.name, "number": number, "previous": head["hash"]}
        record.update(time=round(time.time(), 3), event=event, agent=agent, person=person, **details)
        if not segment or len(lines) >= SEGMENT_BYTES:
            segment, lines = f"{number:012}{SEGMENT_SUFFIX}", b""
        with open(os.open(f"{self.folder}/{segment}", READ_WRITE, 0o600), "r+b") as file:
            file.truncate(len(lines))
            file.seek(len(lines))
            file.write(line_of(record))

    def _end(self) -> tuple[Head, str, bytes]:
        """Return the chain's latest record, and the name and lines of its last segment."""
        head = Head(first=1, last=0, hash="")
        # Runs go on being recorded. `verify` reports the damage, and no seal replaces the file meanwhile.
        with contextlib.suppress(DamagedRecord):
            head = read_heads().get(self.name) or head
        segments = self.files()
        for segment in reversed(segments):
            if lines := self.read(segment):
                with contextlib.suppress(ValueError, KeyError, TypeError):
                    last = json.loads(lines[lines.rfind(b"\n", 0, -1) + 1 :])
                    # Otherwise the stored head counts, so that going on does not cover up an edit.
                    if last["number"] > head["last"]:
                        head = Head(first=head["first"], last=last["number"], hash=last["hash"])
                return head, segment, lines
        return head, "", b""

    def seal(self) -> None:
        """Wait until the records are on the disk, and then store the head. Delete the segments beyond the bound."""
        if not self.files():
            return
        with locked():
            heads, head, segments = read_heads(), self._end()[0], self.files()
            if heads.get(self.name) == head:
                return
            for segment in segments[-2:]:
                with open(f"{self.folder}/{segment}", "r+b") as file:
                    os.fsync(file.fileno())
            # Otherwise a power cut could keep the head and lose a new segment, which would look like an edit.
            sync_folder(self.folder)
            if expired := segments[:-MOST_SEGMENTS]:
                head["first"] = int(segments[-MOST_SEGMENTS].removesuffix(SEGMENT_SUFFIX))
            heads_file().write({"chains": {**heads, self.name: head}})
            for segment in expired:
                unlink(f"{self.folder}/{segment}")
