"""Lets programs run from a sandbox's own folders on a host that mounts /var, /tmp or /home with noexec.

A bind mount starts with the flags of its source, but has flags of its own. So nothing changes outside the sandbox.
Grants, checkouts and personal paths stay as the administrator mounted them.
"""

from __future__ import annotations

import contextlib
import os

from ...._model.mounts import MountSpec
from ...._system.linux import kernel

NO_EXEC = 0x8
# systemd binds these from the host's folders of the same names.
TEMP_FOLDERS = ("/tmp", "/var/tmp")


def lift_if_ours(entry: MountSpec, mount: int, place: int) -> None:
    """A copy follows the place that it is mounted on, wherever it is stored."""
    if entry["kind"] in ("own", "temp") or (entry.get("is_copy") and not _is_noexec(place)):
        _lift(mount)


def lift_from_temp_folders() -> None:
    for path in filter(os.path.ismount, TEMP_FOLDERS):
        _lift(os.open(path, os.O_PATH | os.O_NOFOLLOW))


def is_locked(folder: str) -> bool:
    """Return True if not even root can lift noexec here, as on a mount that a container was given."""
    if not _is_noexec(folder):
        return False
    # A kernel that lacks these calls is refused for its age.
    with contextlib.suppress(OSError), contextlib.ExitStack() as descriptors:
        descriptors.callback(os.close, source := os.open(folder, os.O_PATH))
        descriptors.callback(os.close, mount := kernel.clone_mount(source))
        _lift(mount)
        return _is_noexec(mount)
    return False


def _is_noexec(place: int | str) -> bool:
    return bool(os.statvfs(place).f_flag & os.ST_NOEXEC)


def _lift(mount: int) -> None:
    # A locked flag stays. The deploy refuses a host on which the agents' folders have one.
    # It is not read first: in a virtual machine, that has QEMU open the path, which its profile may refuse.
    with contextlib.suppress(PermissionError):
        kernel.set_attributes(mount, clear=NO_EXEC)
