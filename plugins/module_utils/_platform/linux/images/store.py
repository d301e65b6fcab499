"""The host's images. Each is built once, beside those in use, shared by every agent that names it, and removed with the last."""

from __future__ import annotations

import os
from typing import Protocol

from ...._engine.agent_folders import delete_tree
from ...._engine.reconcile import Resource, State
from ...._model.plan import Plan
from ...._state.image_record import IMAGES, RECORD, Details, folder_of
from ...._state.manifest import Manifest, agent_names
from ...._state.state_file import read_record, write_record
from ...._system.commands import run
from ...._system.files import make_folders, remove_if_empty
from . import disks, roots
from .containers import Engine
from .sources import Source


class Format(Protocol):
    def fill(self, source: Source, folder: str) -> Details:
        """Builds in `folder`, which is renamed afterwards. Returns what is to be recorded."""

    def is_whole(self, folder: str, details: Details) -> bool:
        """Quick, since every deploy asks."""

    def release(self, details: Details) -> None:
        """Lets go of what lies outside the folder."""


FORMATS: dict[str, Format] = {"disk": disks, "root": roots, "docker": Engine("docker"), "podman": Engine("podman")}
# One name for all, so that each build also clears what a killed one left. Builds happen under the host's lock.
DRAFT = f"{IMAGES}/partial"


def _folders_in(plans: list[Plan]) -> set[str]:
    return {folder_of(spec) for plan in plans for spec in plan["prepare"] if spec["kind"] == "image"}


class Image(Resource):
    """One agent's use of an image."""

    def __init__(self, agent: str, form: str, source: Source, coming_plans: list[Plan]) -> None:
        self.key = self.folder = folder_of({"form": form, "source": source})
        self._agent, self._format, self._source, self._coming_plans = agent, FORMATS[form], source, coming_plans

    def observe(self) -> State | None:
        if not os.path.isdir(self.folder):
            return None
        record = read_record(f"{self.folder}/{RECORD}")
        return {**self.desired(), "whole": bool(record) and self._format.is_whole(self.folder, record["details"])}

    def desired(self) -> State:
        return {**self._source, "whole": True}

    def removed(self) -> State | None:
        others = [plan for name in agent_names() if name != self._agent for plan in Manifest(name).plans]
        return self.observe() if self.folder in _folders_in(others + self._coming_plans) else None

    def apply(self, before: State | None) -> None:
        self.clear_draft()
        make_folders(DRAFT)
        try:
            write_record(
                f"{DRAFT}/{RECORD}", {"source": self._source, "details": self._format.fill(self._source, DRAFT)}
            )
            # Or a power cut could leave a record of files that never reached the disk.
            run("sync", "--file-system", DRAFT)
            delete_tree(self.folder)
            os.rename(DRAFT, self.folder)
        finally:
            self.clear_draft()

    def clear_draft(self) -> None:
        delete_tree(DRAFT)
        remove_if_empty(IMAGES)

    def remove(self) -> None:
        if record := read_record(f"{self.folder}/{RECORD}"):
            self._format.release(record["details"])
            os.unlink(f"{self.folder}/{RECORD}")
        delete_tree(self.folder)
        remove_if_empty(IMAGES)
