"""Reads and writes stored records, which are JSON with a format version."""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from collections.abc import Mapping
from typing import Any

from .._engine.reconcile import Resource, State
from .._model.errors import SandboxError
from .._model.results import FORMAT_VERSION, record_text
from .._system.files import make_folders, read_text, sync_folder, temporary_path, write_atomically

Record = dict[str, Any]


class DamagedRecord(SandboxError):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path} is damaged. Restore it from a backup.", "state-damaged")


def _parse(text: str, path: str) -> Record:
    try:
        record: Record = json.loads(text)
        version = record["version"]
    except (ValueError, KeyError, TypeError):
        raise DamagedRecord(path) from None
    if version != FORMAT_VERSION:
        raise SandboxError(
            f"{path} has format {version}, which a newer release wrote. Upgrade the collection.", "format-too-new"
        )
    return record


def read_record(path: str) -> Record:
    """Return the record, which is empty if the file does not exist."""
    try:
        return _parse(read_text(path), path)
    except FileNotFoundError:
        return {}


def read_or_empty(path: str) -> Record:
    """Return an empty record if the file is damaged. This is for records that can be made again."""
    try:
        return read_record(path)
    except DamagedRecord:
        return {}


def write_record(path: str, record: Mapping[str, object]) -> None:
    make_folders(os.path.dirname(path))
    write_atomically(path, record_text(record).encode(), 0o600)


def _with_checksum(rest: str) -> str:
    """Put a first line, with their checksum, before the other lines of a JSON object."""
    return f'{{"checksum": "{zlib.crc32(rest.encode()):08x}",\n{rest}'


class StateFile(Resource):
    """A record that nothing could replace, so it is stored twice, with a checksum.

    `required_key` is a key that the record always has. A file without a checksum is accepted, as 0.1.0 wrote none.
    """

    def __init__(self, path: str, required_key: str) -> None:
        self.key = self.path = path
        self._copy, self._required_key = f"{path}.copy", required_key

    def _load(self, path: str) -> Record:
        try:
            text = read_text(path)
        except FileNotFoundError:
            return {}
        if text.startswith('{"checksum"') and text != _with_checksum(text.partition("\n")[2]):
            raise DamagedRecord(self.path)
        if self._required_key not in (record := _parse(text, self.path)):
            raise DamagedRecord(self.path)
        return record

    def read(self) -> Record:
        try:
            return self._load(self.path) or self._load(self._copy)
        except DamagedRecord:
            if not (record := self._load(self._copy)):
                raise
            return record

    def write(self, record: Mapping[str, object]) -> None:
        # The copy is written first, so that falling back to it never restores an earlier policy.
        data = _with_checksum(record_text(record).partition("\n")[2]).encode()
        make_folders(folder := os.path.dirname(self.path))
        for path in (self._copy, self.path):
            write_atomically(path, data, 0o600)
        with contextlib.suppress(OSError):
            sync_folder(folder)

    @property
    def has_partial_write(self) -> bool:
        """Return True if a write was killed before it changed anything. The next write deletes what it left."""
        return os.path.lexists(temporary_path(self._copy))

    def observe(self) -> State:
        with contextlib.suppress(DamagedRecord):
            record = self._load(self.path)
            if (record and "checksum" not in record) or record == self._load(self._copy):
                return self.desired()
        return {"state": "damaged"}

    def desired(self) -> State:
        return {"state": "whole"}

    def apply(self, before: State | None) -> None:
        self.write({key: value for key, value in self.read().items() if key != "checksum"})

    def remove(self) -> None:
        """Do nothing: the file is deleted with its folder."""
