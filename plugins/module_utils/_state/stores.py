"""What a host keeps for one person's gateway, or for the service's. Only root can reach these files.

Root writes the stores that a person changes by a command, and sends their content to the gateway. The gateway writes
its own records, through descriptors that root opens for it.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from .._model import layout
from .._model.person import Person
from .._model.stores import GATEWAY_RECORDS, PERSONAL_STORES, PersonalSettings
from .._system import locks
from .._system.files import READ_WRITE
from .._system.record_file import RecordFile
from .instances import Instance, instances_of
from .state_file import read_or_empty, write_record

# A person's key always ends in a uid, so it cannot be this.
SERVICE = "service"


class Stores:
    def __init__(self, agent: str, key: str, instance: str | None, person: str | None = None) -> None:
        """`key` is that of an Instance. `instance` is its name, or None before the person's first run."""
        self.agent, self.instance, self.person = agent, instance, person
        self.folder = f"{layout.stores_folder(agent)}/{key}"

    @classmethod
    def of(cls, agent: str, person: Person | None) -> Stores:
        """Return a person's stores, or with None, those that the service and root's runs share."""
        if not person:
            return cls(agent, SERVICE, agent)
        instance = Instance.of(agent, person.name, person.uid)
        return cls(agent, instance.key, instance.name if instance.number else None, person.name)

    @classmethod
    def of_instance(cls, name: str) -> Stores:
        agent = layout.agent_of(name)
        if name == agent:
            return cls.of(agent, None)
        for instance in instances_of(agent):
            if instance.name == name:
                return cls(agent, instance.key, name)
        raise FileNotFoundError(f"the instance {name} is not on record")

    @classmethod
    def everybodys(cls, agent: str) -> list[Stores]:
        """Return all of an agent's stores that exist, for reading. They do not know their person or instance."""
        folder = layout.stores_folder(agent)
        return [cls(agent, key, None) for key in sorted(os.listdir(folder))] if os.path.isdir(folder) else []

    def personal_settings(self) -> PersonalSettings:
        return {store: self.read(store) for store in PERSONAL_STORES}

    def read(self, store: str) -> dict[str, Any]:
        """Return a store's entries. A damaged store has none, and the person can make them again."""
        entries: dict[str, Any] = read_or_empty(f"{self.folder}/{store}.json").get("entries", {})
        return entries

    def write(self, store: str, entries: dict[str, Any]) -> None:
        """Call this in a block of locked()."""
        write_record(f"{self.folder}/{store}.json", {"person": self.person, "entries": entries})

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        fd = self._open("lock")
        try:
            locks.lock(fd)
            yield
        finally:
            os.close(fd)

    def open_records(self) -> dict[str, int]:
        """Return a descriptor of each of the gateway's own records, for the caller to hand over and close."""
        return {name: self._open(f"{name}.record") for name in GATEWAY_RECORDS}

    def read_record(self, name: str) -> dict[str, Any]:
        """Return one of the gateway's own records. The gateway wrote it, so its shape is not to be trusted."""
        with contextlib.suppress(FileNotFoundError), open(f"{self.folder}/{name}.record", "rb") as file:
            return RecordFile(file.fileno()).read()
        return {}

    def write_record(self, name: str, record: dict[str, Any]) -> None:
        """Only for a change that a running gateway would have made itself."""
        with open(self._open(f"{name}.record"), "r+b") as file:
            RecordFile(file.fileno()).write(record, durable=True)

    def _open(self, name: str) -> int:
        # Not the agent's own folder, which a removal may have deleted just now.
        for folder in (layout.stores_folder(self.agent), self.folder):
            with contextlib.suppress(FileExistsError):
                os.mkdir(folder, 0o700)
        return os.open(f"{self.folder}/{name}", READ_WRITE, 0o600)
