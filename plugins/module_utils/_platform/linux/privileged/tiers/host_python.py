"""Runs our program in an image with the host's Python, loader and libraries. Nothing of the image's runs, and the agent sees none of it."""

from __future__ import annotations

import os

from ....._model import layout
from ....._model.errors import SandboxError
from ....._model.launch import LinuxLaunch
from ....._model.mounts import MountSpec
from ....._model.tiers import tier_of

SOURCE = "/usr"
FOLDER = f"{layout.RUNTIME}/host"
INSIDE = FOLDER + SOURCE
# The one file of the image's that the loader would still obey.
PRELOAD = "/etc/ld.so.preload"
# Or the C library would read the image's locale and time zone.
VARIABLES = ("LC_ALL=C", "TZ=:/dev/null")


def program() -> list[str]:
    with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
        loaded = {
            os.path.basename(path): path
            for path in (line.split()[-1] for line in maps)
            if path.startswith(f"{SOURCE}/")
        }
    loader = next((path for name, path in loaded.items() if name.startswith(("ld-", "ld64.")) and ".so" in name), None)
    python = os.path.realpath(layout.PYTHON)
    if not loader or not python.startswith(f"{SOURCE}/"):
        raise SandboxError(
            f"{layout.PYTHON} cannot be lent to an image, since it or its loader lies outside {SOURCE}. Merge /lib into {SOURCE}."
        )
    libraries = dict.fromkeys(
        FOLDER + os.path.dirname(path) for name, path in loaded.items() if name.startswith(("libc.so", "libc-"))
    )
    return [
        FOLDER + loader,
        "--inhibit-cache",
        "--library-path",
        ":".join(libraries),
        FOLDER + python,
        "-IS",
        layout.INSIDE_PROGRAM,
    ]


def probe_program(launch: LinuxLaunch) -> list[str]:
    return program() if tier_of(launch).has_image_root else list(launch["stub"][:-1])


def probe_mounts(launch: LinuxLaunch) -> list[MountSpec]:
    """Return what the probe needs beyond the agent's own mounts."""
    if not tier_of(launch).has_image_root:
        return []
    return [{"kind": "own", "path": INSIDE, "source": SOURCE}, {"kind": "text", "path": PRELOAD, "content": ""}]
