"""The host's images. Each is built once, shared by every agent that names it, and removed with the last of them."""

from __future__ import annotations

import os
from typing import Protocol

from ...._engine.agent_folders import delete_tree
from ...._engine.reconcile import Resource, State
from ...._model.linux.images import IMAGES, folder_of
from ...._model.plan import Plan
from ...._model.policy import ImageSource
from ...._model.tiers import TIERS
from ...._state.image_record import RECORD, ImageDetails
from ...._state.manifest import Manifest, agent_names
from ...._state.state_file import read_record, write_record
from ...._system.commands import run
from ...._system.files import make_folders, remove_if_empty
from . import disks, roots
from .containers import EngineStore


class Format(Protocol):
    def build(self, source: ImageSource, folder: str) -> ImageDetails:
        """Build the image in `folder`, which is renamed afterwards, and return what to record about it."""

    def is_intact(self, folder: str, details: ImageDetails) -> bool:
        """Return True if the image can still be used. Every deploy asks, so this must be quick."""

    def release(self, details: ImageDetails) -> None:
        """Remove whatever of the image lies outside its folder."""


FORMATS: dict[str, Format] = {"disk": disks, "root": roots}
FORMATS.update({tier.image_format: EngineStore(tier) for tier in TIERS.values() if tier.client})
# Builds happen under the host's lock. They share one name, so that each also clears what a killed one left.
DRAFT = f"{IMAGES}/partial"


class Image(Resource):
    """One agent's use of an image."""

    def __init__(self, agent: str, form: str, source: ImageSource, coming_plans: list[Plan]) -> None:
        self.key = self.folder = folder_of(form, source)
        self._agent, self._format, self._source, self._coming_plans = agent, FORMATS[form], source, coming_plans

    def observe(self) -> State | None:
        if not os.path.isdir(self.folder):
            return None
        record = read_record(f"{self.folder}/{RECORD}")
        return {**self.desired(), "whole": bool(record) and self._format.is_intact(self.folder, record["details"])}

    def desired(self) -> State:
        return {**self._source, "whole": True}

    def removed(self) -> State | None:
        """Keep the image while another agent uses it, or is about to."""
        others = [plan for name in agent_names() if name != self._agent for plan in Manifest(name).plans]
        specs = [spec for plan in others + self._coming_plans for spec in plan["prepare"] if spec["kind"] == "image"]
        is_used = any(folder_of(spec["form"], spec["source"]) == self.folder for spec in specs)
        return self.observe() if is_used else None

    def apply(self, before: State | None) -> None:
        self.remove_partial()
        make_folders(DRAFT)
        try:
            details = self._format.build(self._source, DRAFT)
            write_record(f"{DRAFT}/{RECORD}", {"source": self._source, "details": details})
            # Without this, a power cut could leave a record of files that never reached the disk.
            run("sync", "--file-system", DRAFT)
            delete_tree(self.folder)
            os.rename(DRAFT, self.folder)
        finally:
            self.remove_partial()

    def remove_partial(self) -> None:
        delete_tree(DRAFT)
        remove_if_empty(IMAGES)

    def remove(self) -> None:
        if record := read_record(f"{self.folder}/{RECORD}"):
            self._format.release(record["details"])
            os.unlink(f"{self.folder}/{RECORD}")
        delete_tree(self.folder)
        remove_if_empty(IMAGES)
