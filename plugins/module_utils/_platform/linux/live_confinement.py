"""Checks, at a deploy or a proof, that a running sandbox is still confined as it was when it started."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..._model.launch import LinuxLaunch
from ..._model.paths import is_within
from ..._model.plan import linux_launch
from ..._model.results import CheckResult
from ..._state.manifest import Manifest
from ..._state.service_record import admission_record
from ..._system.files import read_text
from ..._system.linux.handshake import PROCESS_NAME
from ..._system.linux.processes import Process, file_identity
from .privileged.confinement_check import check_process, check_slice
from .privileged.running import Activity


def check_live_confinement(activity: Activity, manifest: Manifest) -> list[CheckResult]:
    """Return no results for a process that has not been admitted yet, or that ends while it is read."""
    launch = _launch_of(activity, manifest)
    if not launch or not _is_admitted(activity.pid):
        return []
    try:
        process = Process(activity.pid)
        results = [*check_process(process, launch), *_check_mounts(process, launch), *check_slice(process, launch)]
    except OSError:
        if _is_admitted(activity.pid):
            raise
        return []
    return results if _is_admitted(activity.pid) else []


def revoke_leftover_access(manifest: Manifest) -> list[CheckResult]:
    """Do nothing: Linux grants access by mounts, which end with their sandbox."""
    return []


def _launch_of(activity: Activity, manifest: Manifest) -> LinuxLaunch | None:
    if activity.instance:
        return activity.record().get("launch")
    generation = activity.generation or admission_record(manifest.name).get("stamp", [None])[0]
    return next((linux_launch(plan) for plan in manifest.plans if plan["generation"] == generation), None)


def _is_admitted(pid: int) -> bool:
    try:
        # A process that has begun to exit has no command line.
        return read_text(f"/proc/{pid}/comm").strip() == PROCESS_NAME and bool(read_text(f"/proc/{pid}/cmdline"))
    except OSError:
        return False


def _check_mounts(process: Process, launch: LinuxLaunch) -> Iterator[CheckResult]:
    """When somebody on the host replaces a path, its mask is unmounted, or its grant goes on showing the old file."""
    masked = {mount.path for mount in process.mounts if mount.is_mask}
    shared = [entry["path"] for entry in launch["view"] if entry["kind"] == "lent"]
    for entry in launch["view"]:
        kind, path, inside = entry["kind"], entry["path"], f"{process.folder}/root{entry['path']}"
        if kind == "hide":
            is_absent = entry["optional"] and not os.path.lexists(inside)
            is_link = entry.get("matched", False) and os.path.islink(inside)
            problem = f"{path} is not masked"
            yield CheckResult("files.hide", path in masked or is_absent or is_link, f"{path} is masked", problem)
        elif kind == "image":
            claim, problem = "its /usr is the image's, not the host's", "its /usr is the host's, not the image's"
            yield CheckResult("files.read", process.has_own("root/usr"), claim, problem)
        elif kind == "temp":
            # It lies on the volume, or on the small tmpfs that a launch gets while the volume is full.
            found = os.statvfs(inside)
            is_bounded = found.f_blocks * found.f_frsize <= launch["disk"]
            problem = f"its {path} is larger than limits.disk"
            yield CheckResult("limits.disk", is_bounded, f"its {path} is bounded", problem)
        elif kind == "grant" and not any(is_within(path, folder) for folder in shared):
            control = "files.write" if entry["write"] else "files.read"
            is_current = file_identity(inside) == file_identity(path)
            problem = f"{path} is not the one that the host has now"
            yield CheckResult(control, is_current, f"{path} is the one that the host has now", problem)
