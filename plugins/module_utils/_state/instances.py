"""The host's record of each person who has run an agent, and of what was made for them."""

from __future__ import annotations

import contextlib
import os
import re

from .._model import layout
from .._model.person import bare_name
from .._model.resources import ResourceSpec
from .._system.locks import lock_folder
from .manifest import HostManifest, Manifest
from .state_file import StateFile, read_or_empty, write_record

# The made-up person whose runs a proof tries. No login name looks like this.
PROBE = ":probe"
# The holder of the account under which an agent's install runs. It has no home and no stores.
INSTALLER = ":install"
# The same for the checkout worker of root's own checkouts.
CHECKOUT_WORKER = ":checkout"
ACCOUNT_HOLDERS = (INSTALLER, CHECKOUT_WORKER)


def person_key(person: str, uid: int) -> str:
    escaped = re.sub(r"[^\w.@-]", lambda match: f"%{ord(match[0]):02x}", person, flags=re.ASCII)
    return f"{escaped}-{uid}"


class Instance:
    """An agent for one person. It is keyed by name and uid, so that a reused uid inherits nobody's logins."""

    def __init__(self, agent: str, key: str) -> None:
        self.agent, self.key = agent, key
        self.folder = f"{layout.data_folder(agent)}/people/{key}"
        self.state_file = StateFile(f"{_records_folder(agent)}/{key}.json", "id")
        record = self.state_file.read()
        self.person: str = record.get("person", "")
        self.number: int | None = record.get("id")
        self.resources: list[ResourceSpec] = record.get("resources", [])
        # Whether a run has begun to make these resources, and not finished.
        self.pending: bool = record.get("pending", False)

    @classmethod
    def of(cls, agent: str, person: str, uid: int) -> Instance:
        instance = cls(agent, _key_in_use(agent, person_key(person, uid)))
        instance.person = person
        return instance

    @property
    def name(self) -> str:
        return layout.instance_name(self.agent, self.number)

    def save(self) -> None:
        record = {"person": self.person, "id": self.number, "resources": self.resources, "pending": self.pending}
        self.state_file.write(record)

    def pending_notes(self) -> list[str]:
        """Return the notes from runs that ended after their caller had gone."""
        notes: list[str] = read_or_empty(f"{self.state_file.path}.untold").get("notes", [])
        return notes

    def add_pending_notes(self, notes: list[str]) -> None:
        # Locked, since one closed window can end several runs at once. The agent may have been removed meanwhile.
        with contextlib.suppress(FileNotFoundError), lock_folder(layout.agent_folder(self.agent)):
            self._write_pending_notes([*self.pending_notes(), *notes])

    def take_pending_notes(self) -> list[str]:
        with lock_folder(layout.agent_folder(self.agent)):
            if notes := self.pending_notes():
                self._write_pending_notes([])
        return notes

    def _write_pending_notes(self, notes: list[str]) -> None:
        write_record(f"{self.state_file.path}.untold", {"notes": notes[-200:]})


def _records_folder(agent: str) -> str:
    return f"{layout.agent_folder(agent)}/people"


def _key_in_use(agent: str, key: str) -> str:
    """Return `key`, or the key that the same person got while the directory spelt their name another way."""
    if os.path.exists(f"{_records_folder(agent)}/{key}.json"):
        return key
    # Somebody who has never run the agent can have stores already.
    known = _names_in(_records_folder(agent), ".json") + _names_in(layout.stores_folder(agent))
    return next((other for other in known if _identity(other) == _identity(key)), key)


def _identity(key: str) -> tuple[str, str]:
    escaped, _dash, uid = key.rpartition("-")
    return bare_name(escaped.replace("%5c", "\\")), uid


def _names_in(folder: str, suffix: str = "") -> list[str]:
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return [name.removesuffix(suffix) for name in names if name.endswith(suffix)]


def instances_of(agent: str) -> list[Instance]:
    return [Instance(agent, key) for key in _names_in(_records_folder(agent), ".json")]


def people_resources(agent: str) -> list[ResourceSpec]:
    return [spec for instance in instances_of(agent) for spec in instance.resources]


def state_files_of(manifest: Manifest) -> list[StateFile]:
    """Return every state file that an agent depends on."""
    of_people = [instance.state_file for instance in instances_of(manifest.name)]
    return [HostManifest.state_file, manifest.state_file, *of_people]


def reserved_ids(manifests: list[Manifest]) -> set[int]:
    host = HostManifest()
    numbers = [host.gateway_id, *host.retired_ids]
    for manifest in manifests:
        numbers += [manifest.account_id, *(instance.number for instance in instances_of(manifest.name))]
    return {number for number in numbers if number}
