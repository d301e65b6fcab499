"""Checks, at a deploy or a proof, that a sandbox which is running is still confined."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..._model.launch import LinuxLaunch
from ..._model.paths import is_within
from ..._model.results import CheckResult
from ..._state.manifest import Manifest
from ..._state.service_record import admission_record
from ..._system.files import read_text
from ..._system.posix.handshake import PROCESS_NAME
from .privileged import confinement_check
from .privileged.confinement_check import (
    Process,
    _identity,
)
from .privileged.running import Activity


def check_live_confinement(activity: Activity, manifest: Manifest) -> list[CheckResult]:
    """Whether a process that was admitted is still inside the fence that it was started with."""
    generation = activity.generation or admission_record(manifest.name).get("stamp", [None])[0]
    launch = next((plan["launch"] for plan in manifest.plans if plan["generation"] == generation), None)
    launch = activity.record().get("launch") if activity.instance else launch
    if not launch or not _is_admitted(activity.pid):
        return []
    try:
        process = confinement_check.Process(activity.pid)
        facts = [
            *confinement_check.check_process(process, launch),
            *check_mounts(process, launch),
            *confinement_check.check_slice(process, launch),
        ]
    except OSError:
        if _is_admitted(activity.pid):
            raise
        return []
    return facts if _is_admitted(activity.pid) else []


def _is_admitted(pid: int) -> bool:
    try:
        # A process that has begun to exit has no command line.
        return read_text(f"/proc/{pid}/comm").strip() == PROCESS_NAME and bool(read_text(f"/proc/{pid}/cmdline"))
    except OSError:
        return False


def check_mounts(process: Process, launch: LinuxLaunch) -> Iterator[CheckResult]:
    """When somebody on the host replaces a path, its cover falls off, or its grant goes on showing the old one."""
    covered = {mount.path for mount in process.mounts if mount.is_cover}
    for entry in launch["view"]:
        path, inside = entry["path"], f"{process.folder}/root{entry['path']}"
        if entry["kind"] == "hide":
            has_no_content = (entry["optional"] and not os.path.lexists(inside)) or (
                entry.get("matched") and os.path.islink(inside)
            )
            yield CheckResult("files.hide", path in covered or bool(has_no_content), f"{path} is covered")
        elif entry["kind"] == "image":
            yield CheckResult("files.read", process.has_own("root/usr"), "its /usr is the image's, not the host's")
        elif entry["kind"] == "temp":
            # Or on the small stand-in that a launch gets while the volume is full.
            found = os.statvfs(inside)
            yield CheckResult(
                "limits.disk", found.f_blocks * found.f_frsize <= launch["disk"], f"its {path} is bounded"
            )
        elif entry["kind"] == "grant" and not any(
            is_within(path, lent["path"]) for lent in launch["view"] if lent["kind"] == "lent"
        ):
            control = "files.write" if entry["write"] else "files.read"
            yield CheckResult(control, _identity(inside) == _identity(path), f"{path} is the one that the host has now")
