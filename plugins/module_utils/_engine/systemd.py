"""Talks to systemd, and keeps unit files."""

from __future__ import annotations

import glob
import os

from .commands import output, run
from .files import File
from .reconcile import State

UNIT_FOLDER = "/etc/systemd/system"
DROP_IN_FOLDERS = (UNIT_FOLDER, f"{UNIT_FOLDER}.control", "/run/systemd/system", "/run/systemd/system.control")


def show(units: list[str], *properties: str) -> dict[str, dict[str, str]]:
    """The properties of many units, in one call."""
    if not units:
        return {}
    blocks = output("systemctl", "show", f"--property=Id,{','.join(properties)}", "--", *units).strip().split("\n\n")
    return {unit: dict(line.partition("=")[::2] for line in block.splitlines()) for unit, block in zip(units, blocks)}


def loaded_units(*patterns: str) -> list[str]:
    lines = output("systemctl", "list-units", "--all", "--plain", "--no-legend", "--full", "--", *patterns).splitlines()
    return [line.split()[0] for line in lines]


def stop(units: list[str]) -> None:
    """Stops those that run, and forgets those that failed."""
    states = {unit: state["ActiveState"] for unit, state in show(units, "ActiveState").items()}
    if live := [unit for unit, state in states.items() if state != "inactive"]:
        # A transient unit may end by itself meanwhile, which systemctl counts as a failure.
        run("systemctl", "stop", "--", *live, check=False)
        run("systemctl", "reset-failed", "--", *live, check=False)


class Manager:
    """Gathers many changed unit files into one reload, which is slow."""

    def __init__(self) -> None:
        self.outdated = False

    def reload_if_outdated(self) -> None:
        if self.outdated:
            run("systemctl", "daemon-reload")
            self.outdated = False


class UnitFile(File):
    """A file that systemd reads."""

    def __init__(self, path: str, content: str, manager: Manager) -> None:
        super().__init__(path, content)
        self.manager = manager

    def apply(self, before: State | None) -> None:
        super().apply(before)
        self.manager.outdated = True

    def remove(self) -> None:
        super().remove()
        self.manager.outdated = True


class Unit(UnitFile):
    """A whole unit. A drop-in could loosen it, so any is set aside under a name that systemd does not read."""

    def __init__(self, name: str, content: str, manager: Manager) -> None:
        super().__init__(f"{UNIT_FOLDER}/{name}", content, manager)
        self.name = name

    def _drop_ins(self) -> list[str]:
        return sorted(path for folder in DROP_IN_FOLDERS for path in glob.glob(f"{folder}/{glob.escape(self.name)}.d/*.conf"))

    def observe(self) -> State | None:
        state = super().observe()
        return state and {"drop-ins": self._drop_ins(), **state}

    def desired(self) -> State:
        return {"drop-ins": [], **super().desired()}

    def apply(self, before: State | None) -> None:
        for path in self._drop_ins():
            os.rename(path, f"{path}.disabled")
        super().apply(before)

    def remove(self) -> None:
        if "@." not in self.name:
            stop([self.name])
        super().remove()
