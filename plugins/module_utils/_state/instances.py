"""The host's record of each person who has run an agent, and of what was made for them."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any

from .._model import layout
from .._system.portable import lock_folder
from .manifest import HostManifest, Manifest
from .state_file import StateFile, read_if_sound, write_record

# No login name looks like this.
PROBE = ":probe"


class Instance:
    """An agent for one person. Name and uid both count: a new person with an old uid gets nobody's logins."""

    def __init__(self, agent: str, key: str) -> None:
        self.agent = agent
        self.folder = f"{layout.data_folder(agent)}/people/{key}"
        self.state_file = StateFile(f"{_records_folder(agent)}/{key}.json", "id")
        record = self.state_file.read()
        self.person: str = record.get("person", "")
        self.number: int | None = record.get("id")
        self.resources: list[dict[str, Any]] = record.get("resources", [])

    @classmethod
    def of(cls, agent: str, person: str, uid: int) -> Instance:
        spelled = re.sub(r"[^\w.@-]", lambda match: f"%{ord(match[0]):02x}", person, flags=re.ASCII)
        instance = cls(agent, f"{spelled}-{uid}")
        instance.person = person
        return instance

    @property
    def name(self) -> str:
        return layout.instance_name(self.agent, self.number)

    def save(self) -> None:
        self.state_file.write({"person": self.person, "id": self.number, "resources": self.resources})

    def untold(self) -> list[str]:
        """What runs had to say after their caller was gone."""
        notes: list[str] = read_if_sound(f"{self.state_file.path}.untold").get("notes", [])
        return notes

    def keep_untold(self, notes: list[str]) -> None:
        """In turn, since one closed window can end several runs at once. An agent that was removed meanwhile keeps none."""
        with contextlib.suppress(FileNotFoundError), lock_folder(layout.agent_folder(self.agent)):
            self._write_untold([*self.untold(), *notes])

    def take_untold(self) -> list[str]:
        with lock_folder(layout.agent_folder(self.agent)):
            if notes := self.untold():
                self._write_untold([])
        return notes

    def _write_untold(self, notes: list[str]) -> None:
        write_record(f"{self.state_file.path}.untold", {"notes": notes[-200:]})


def _records_folder(agent: str) -> str:
    return f"{layout.agent_folder(agent)}/people"


def instances_of(agent: str) -> list[Instance]:
    folder = _records_folder(agent)
    files = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return [Instance(agent, file.removesuffix(".json")) for file in files if file.endswith(".json")]


def people_resources(agent: str) -> list[dict[str, Any]]:
    return [spec for instance in instances_of(agent) for spec in instance.resources]


def state_files_of(manifest: Manifest) -> list[StateFile]:
    """Every one that an agent depends on."""
    return [
        HostManifest.state_file,
        manifest.state_file,
        *(instance.state_file for instance in instances_of(manifest.name)),
    ]


def reserved_ids(manifests: list[Manifest]) -> set[int]:
    host = HostManifest()
    people = (instance.number for manifest in manifests for instance in instances_of(manifest.name))
    return {
        *host.retired_ids,
        *filter(None, (host.gateway_id, *people, *(manifest.account_id for manifest in manifests))),
    }
