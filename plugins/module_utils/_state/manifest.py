"""The host's own records of what was deployed, so that verifying and removing need no inventory."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import cast

from .._model import layout
from .._model.errors import SandboxError
from .._model.host import HOST
from .._model.plan import Plan
from .._model.resources import ResourceSpec
from .._model.results import Halt, Report
from .._system.files import make_folders, sync_folder
from .._system.locks import lock
from .state_file import StateFile, read_or_empty, read_record, write_record

# This file exists from a stop of all agents until a resume of all agents.
HOST_HALT_FILE = f"{layout.STATE}/halt.json"


def read_halt(name: str) -> Halt | None:
    """Return the record of an agent's emergency stop, or None."""
    return read_halt_file(layout.halt_file(name))


def read_host_halt() -> Halt | None:
    """Return the record of the stop that holds the whole host, or None."""
    return read_halt_file(HOST_HALT_FILE)


def read_halt_file(path: str) -> Halt | None:
    """Return a record if the file exists at all, since an empty or damaged one counts as a stop too."""
    record = {}
    with contextlib.suppress(SandboxError, OSError):
        record = read_record(path)
    time, by, reason, later_reason = (str(record.get(key, "")) for key in ("time", "by", "reason", "later_reason"))
    return Halt(time=time, by=by, reason=reason, later_reason=later_reason) if os.path.lexists(path) else None


def runtime_folder(name: str = "") -> str:
    os.makedirs(HOST.runtime, 0o700, exist_ok=True)
    path = os.path.join(HOST.runtime, name)
    os.makedirs(path, 0o700, exist_ok=True)
    return path


@contextlib.contextmanager
def host_lock(needed: bool = True) -> Iterator[None]:
    """Hold the lock that every change or proof of the host takes. Only a person's first run waits for it."""
    if not needed:
        yield
        return
    with open(os.path.join(runtime_folder(), "lock"), "wb") as file:
        lock(file.fileno())
        yield


def agent_names() -> list[str]:
    folder = layout.agent_folder("")
    return sorted(os.listdir(folder)) if os.path.isdir(folder) else []


def stored_trees(manifests: Iterable[Manifest]) -> list[str]:
    """Return the folders of agents' code that the host has, and that need not be sent again."""
    specs = (spec for manifest in manifests for plan in manifest.plans for spec in plan["prepare"])
    return [spec["path"] for spec in specs if spec["kind"] == "tree" and os.path.isdir(spec["path"])]


def shared_account_id(specs: list[ResourceSpec]) -> int | None:
    return next((spec["number"] for spec in specs if spec["kind"] == "account"), None)


class HostManifest:
    """The record of the resources that all agents share, and of the ids that removed agents had."""

    state_file = StateFile(f"{layout.STATE}/host.json", "retired_ids")

    def __init__(self) -> None:
        record = self.state_file.read()
        self.resources: list[ResourceSpec] = record.get("resources", [])
        self.retired_ids: list[int] = record.get("retired_ids", [])
        # Whether a deploy has changed these resources, and not yet restarted the processes that use them.
        self.pending: bool = record.get("pending", False)

    @property
    def gateway_id(self) -> int | None:
        return shared_account_id(self.resources)

    def record(self, resources: list[ResourceSpec], pending: bool = False) -> None:
        if (self.resources, self.pending) != (resources, pending):
            self.resources, self.pending = resources, pending
            self.save()

    def retire(self, numbers: list[int]) -> None:
        self.retired_ids = sorted({*self.retired_ids, *numbers})
        self.save()

    def save(self) -> None:
        self.state_file.write({"resources": self.resources, "retired_ids": self.retired_ids, "pending": self.pending})


class Manifest:
    """The record of one agent's plans. Only `current` is ever launched."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.state_file = StateFile(f"{layout.agent_folder(name)}/manifest.json", "current")
        self.proof_path = f"{layout.agent_folder(name)}/proof.json"
        self.halt_path = layout.halt_file(name)
        record = self.state_file.read()
        self._is_new = not record
        self.current: Plan | None = record.get("current")
        # Earlier and unproved plans, whose resources may still exist.
        self.others: list[Plan] = record.get("others", [])
        # Whether a deploy has begun and not finished.
        self.pending: bool = record.get("pending", False)

    @classmethod
    def of_deployed(cls, name: str) -> Manifest:
        names = agent_names()
        if name not in names:
            raise SandboxError(
                f"This host has no agent {name!r}. It has: {', '.join(names) or 'none'}.", "agent-unknown"
            )
        return cls(name)

    @property
    def plans(self) -> list[Plan]:
        return self.others + ([self.current] if self.current else [])

    @property
    def account_id(self) -> int | None:
        return self.plans[-1]["launch"]["id"] if self.plans else None

    @property
    def users(self) -> list[str]:
        people = self.plans[-1].get("people") if self.plans else None
        return list(people["users"]) if people else []

    @property
    def is_halted(self) -> bool:
        return os.path.lexists(self.halt_path) or (self._is_new and os.path.lexists(HOST_HALT_FILE))

    def read_proof(self) -> Report | None:
        return cast(Report, read_or_empty(self.proof_path)) or None

    def startable_plan(self) -> Plan:
        if halt := read_halt(self.name):
            message = f"{self.name} was stopped by an administrator, and starts again only once it is resumed."
            if halt["reason"]:
                message += f" The reason: {halt['reason']!r}"
            raise SandboxError(message, "agent-halted")
        return self.proved_plan()

    def proved_plan(self) -> Plan:
        if not self.current:
            message = f"{self.name} is stopped, because its last deploy did not finish or pass its proof."
            raise SandboxError(f"{message} Fix the cause and deploy again.", "agent-unproved")
        return self.current

    def switch_to(self, plan: Plan | None) -> None:
        self.current, self.others = plan, [other for other in self.plans if other != plan]
        self.save()

    def save(self) -> None:
        if self._is_new:
            self._inherit_host_halt()
        self.state_file.write({"current": self.current, "others": self.others, "pending": self.pending})
        self._is_new = False

    def _inherit_host_halt(self) -> None:
        """Give a new agent a stop of its own if the host is held, since launchers and units look only for that."""
        # A stop holds the host and then lists these folders. Making ours first means that one side sees the other.
        make_folders(layout.agent_folder(self.name))
        if (halt := read_host_halt()) and not os.path.lexists(self.halt_path):
            write_record(self.halt_path, halt)
            sync_folder(os.path.dirname(self.halt_path))
