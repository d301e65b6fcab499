"""The grants that would defeat a sandbox, and are therefore refused."""

from __future__ import annotations

import os
from collections.abc import Iterable

from . import layout
from .layout import SYSTEM_FOLDERS
from .paths import is_windows_path, is_within, overlaps

# No grant may be one of these, lie in one or hold one.
NEVER_GRANTED = {
    "/run": "the host's sockets",
    "/var/run": "the host's sockets",
    "/proc": "the host's processes",
    "/dev": "the host's devices",
    "/sys": "the kernel's settings",
    layout.STATE: "every agent's code, data and secrets",
    layout.INSIDE: "the agent's own code, home and data",
}
NEVER_WRITTEN = (
    *SYSTEM_FOLDERS,
    "/etc",
    "/boot",
    "/var/spool/cron",
    "/var/lib/dpkg",
    "/var/lib/rpm",
    "/var/lib/systemd",
)
SHARED_TEMP = ("/tmp", "/var/tmp")

# Whoever writes these in a person's home, or a dot file at its top, can log in or run commands as that person.
RUN_FROM_HOME = (".ssh", "bin", ".local/bin", ".config/autostart", ".config/systemd")
RUN_FROM_PROFILE = ("AppData", "Documents\\PowerShell", "Documents\\WindowsPowerShell")
# These are relative to the root of any drive.
WINDOWS_STATE = "ProgramData\\agent-sandbox"
WINDOWS_NEVER_WRITTEN = (
    "Windows",
    "Program Files",
    "Program Files (x86)",
    "ProgramData\\Microsoft",
    "Users\\Default",
    "Users\\Public\\Desktop",
)
KEY_FOLDERS = (".ssh", ".gnupg")
# The folder at the top of each person's home that holds the snapshots of their checkouts.
USER_STATE = ".agent-sandbox"
HELD_FOLDER, COPIES_FOLDER = "held", "copies"


def runs_as_owner(path: str, home: str) -> bool:
    """Return True if writing `path` would let the agent run commands as the owner of `home`."""
    if is_windows_path(path):
        return is_within(path, home) and (
            path[len(home) + 1 :].startswith(".") or any(overlaps(path, f"{home}\\{name}") for name in RUN_FROM_PROFILE)
        )
    is_dot_file = os.path.dirname(path) == home and os.path.basename(path).startswith(".")
    return path == home or is_dot_file or any(is_within(path, os.path.join(home, name)) for name in RUN_FROM_HOME)


def is_private_copy(path: str, home: str) -> bool:
    """Return True for a run's copy of a held file or folder: the only part of USER_STATE that an agent may see."""
    folder = os.path.dirname(path)
    return folder.endswith(f"/{HELD_FOLDER}/{COPIES_FOLDER}") and folder.rsplit("/", 3)[0] == f"{home}/{USER_STATE}"


def danger(path: str, mode: str, controller_paths: Iterable[str] = (), read_key: str = "files.read") -> str | None:
    """Return why a grant would defeat the sandbox, judging by its text alone, or None."""
    if mode != "hide" and USER_STATE in path.lower().replace("\\", "/").split("/"):
        return f"would expose ~/{USER_STATE}: the snapshots of a person's checkouts. Name another folder"
    if is_windows_path(path):
        return _danger_on_windows(path, mode, read_key)
    if mode == "hide":
        return "is not a host path that can be hidden. Remove it" if overlaps(path, layout.INSIDE) else None
    if path == "/":
        return "would show the whole host. Grant the folders that the agent needs"
    for folder, content in NEVER_GRANTED.items():
        if overlaps(path, folder):
            return f"would expose {folder}: {content}. Grant only the folders that the agent needs"
    if path in SHARED_TEMP:
        return "holds other programs' sockets and files, and the agent has its own. Grant a folder beneath it"
    if mode == "write" and any(overlaps(path, folder) for folder in NEVER_WRITTEN):
        return f"would let the agent change what the host runs. Grant it in {read_key}, or use a folder under /srv"
    if own := next((own for own in controller_paths if overlaps(path, own)), None):
        return f"would let the agent {mode} {own}, from which its code or policy is deployed. Grant another folder"
    return None


def _danger_on_windows(path: str, mode: str, read_key: str) -> str | None:
    drive = path[:3]
    if not drive.endswith(":\\"):
        return "is on the network, where the agent's account is not known. Use a folder on a local drive"
    if path == drive or overlaps(path, drive + WINDOWS_STATE):
        return "is a whole drive, or holds every agent's code, data and secrets. Name only the folders that you mean"
    if mode != "hide" and is_within(f"{drive}Users", path):
        return "holds everybody's profiles. Grant only the folders that the agent needs"
    if mode == "hide" and any(
        is_within(drive + folder, path) for folder in ("Windows\\System32", "Program Files\\agent-sandbox")
    ):
        return "holds what every agent needs to start. Remove it"
    if mode == "write" and any(overlaps(path, drive + folder) for folder in WINDOWS_NEVER_WRITTEN):
        return (
            f"would let the agent change what the host runs. Grant it in {read_key}, or use a folder such as C:\\work"
        )
    return None
