"""systemd's units as resources: their files, their drop-ins, and whether they are started."""

from __future__ import annotations

import glob
import os

from ...._engine.builder import ServiceManager
from ...._engine.files import File
from ...._engine.reconcile import Resource, State
from ...._model.errors import SandboxError
from ...._model.layout import UNIT_FOLDER
from ...._system.commands import run
from ..privileged.systemd import show, stop

# Every folder that systemd loads units from.
LOAD_FOLDERS = (
    "/etc/systemd/system*",
    "/run/systemd/system*",
    "/run/systemd/generator*",
    "/run/systemd/transient",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
)
# A unit in one of these wins over one in UNIT_FOLDER.
OUTRANKING_FOLDERS = (
    "/etc/systemd/system.control",
    "/run/systemd/system.control",
    "/run/systemd/transient",
    "/run/systemd/generator.early",
)


def own_drop_ins(unit: str) -> list[str]:
    """Return the drop-ins for this unit alone. Wider ones also apply to the probe, which shows what they do."""
    return _drop_ins(glob.escape(unit))


def _drop_ins(*patterns: str) -> list[str]:
    return _find([f"{folder}/{pattern}.d/*.conf" for folder in LOAD_FOLDERS for pattern in patterns])


def _replacements(unit: str) -> list[str]:
    """Return the files that systemd loads instead of ours. For a template, an instance's file wins from any folder."""
    patterns = [f"{folder}/{glob.escape(unit)}" for folder in OUTRANKING_FOLDERS]
    if "@." in unit:
        patterns += [f"{folder}/{glob.escape(unit).replace('@.', '@?*.')}" for folder in LOAD_FOLDERS]
    return _find(patterns)


def _find(patterns: list[str]) -> list[str]:
    """Return each matching file once, although /lib may be a link to /usr/lib."""
    found = (path for pattern in patterns for path in glob.glob(pattern))
    return sorted({os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)) for path in found})


def _disable(paths: list[str]) -> None:
    """Rename the files so that systemd does not read them."""
    for path in paths:
        os.rename(path, f"{path}.disabled")


class Manager(ServiceManager):
    """Gathers many changed unit files into one reload, which is slow."""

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
    """A whole unit. A drop-in could loosen it, and a file of its name replace it, so any such file is disabled."""

    affects_all_plans = True

    def __init__(self, name: str, content: str, manager: Manager) -> None:
        super().__init__(f"{UNIT_FOLDER}/{name}", content, manager)
        self.name = name

    def observe(self) -> State | None:
        state = super().observe()
        return state and {"drop-ins": own_drop_ins(self.name), "replacements": _replacements(self.name), **state}

    def desired(self) -> State:
        return {"drop-ins": [], "replacements": [], **super().desired()}

    def apply(self, before: State | None) -> None:
        _disable(own_drop_ins(self.name) + _replacements(self.name))
        super().apply(before)

    def remove(self) -> None:
        if "@." not in self.name:
            stop([self.name])
        if self.name.endswith(".timer"):
            # Or a later timer of this name would make up for the time in between.
            run("systemctl", "clean", "--what=state", "--", self.name, check=False)
        super().remove()


class NoDropIns(Resource):
    """Drop-ins that reach our units by a prefix of their names, or by an instance's name."""

    key = "drop-ins for several units"

    def __init__(self, patterns: list[str], manager: Manager) -> None:
        self.patterns, self.manager = patterns, manager

    def observe(self) -> State | None:
        return {"found": _drop_ins(*self.patterns)}

    def desired(self) -> State:
        return {"found": []}

    def removed(self) -> State | None:
        return self.observe()

    def apply(self, before: State | None) -> None:
        _disable(_drop_ins(*self.patterns))
        self.manager.outdated = True

    def remove(self) -> None:
        """Leave them, since they are not ours to delete."""


class Started(Resource):
    """A unit that is started, or is stopped for as long as the file `unless` exists."""

    noun, refusal = "schedule", "cannot be started. Its journal says why"

    def __init__(self, name: str, manager: Manager, unless: str | None = None) -> None:
        self.key = f"{self.noun} of {name}"
        self.name, self.manager, self.unless = name, manager, unless

    def _is_wanted(self) -> bool:
        return not (self.unless and os.path.lexists(self.unless))

    def observe(self) -> State | None:
        is_active = show([self.name], "ActiveState")[self.name]["ActiveState"] == "active"
        return {"started": is_active} if is_active or not self._is_wanted() else None

    def desired(self) -> State:
        return {"started": self._is_wanted()}

    def apply(self, before: State | None) -> None:
        self.manager.reload_if_outdated()
        if not self._is_wanted():
            self.remove()
        elif run("systemctl", "start", "--", self.name, check=False).returncode:
            raise SandboxError(f"{self.name} {self.refusal}.")

    def remove(self) -> None:
        stop([self.name])


class Schedule(Started):
    """The timer that starts an agent's jobs."""

    def __init__(self, name: str, agent: str, schedule: str, manager: Manager) -> None:
        super().__init__(name, manager)
        self._agent, self._schedule = agent, schedule

    def check_possible(self) -> None:
        """Only the host's own systemd knows which expressions and time zones it takes."""
        done = run("systemd-analyze", "calendar", "--", self._schedule, check=False)
        if done.returncode:
            problem = "is not a calendar expression. Write it like daily, '*:0/15' or 'Mon..Fri 07:30 Europe/Berlin'"
        elif b"Next elapse: never" in done.stdout:
            problem = "names no time in the future. Correct it, or remove it"
        else:
            return
        raise SandboxError(f"{self._agent}.schedule: {self._schedule!r} {problem}.", "policy-invalid")


class Listening(Started):
    noun, refusal = "listener", "cannot listen, most likely because its port is taken. Free the port, or choose another"
