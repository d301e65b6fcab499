"""Runs our program in an image with the host's Python, loader and libraries.

Nothing of the image's runs before the confinement is complete, and the agent never sees the host's /usr.
"""

from __future__ import annotations

import os

from ....._model import layout
from ....._model.errors import SandboxError

SOURCE = "/usr"
# The one file of the image's that the loader would still read.
PRELOAD = "/etc/ld.so.preload"
# Without these, the C library would read the image's locale and time zone.
VARIABLES = ("LC_ALL=C", "TZ=:/dev/null")


def program() -> list[str]:
    """Return the command line that starts our program inside an image."""
    with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
        paths = [line.split()[-1] for line in maps]
    loaded = {os.path.basename(path): _inside(path) for path in paths if path.startswith(f"{SOURCE}/")}
    loader = next((path for name, path in loaded.items() if name.startswith(("ld-", "ld64.")) and ".so" in name), None)
    python = os.path.realpath(layout.PYTHON)
    if not loader or not python.startswith(f"{SOURCE}/"):
        raise SandboxError(
            f"{layout.PYTHON} cannot run in an image, since it or its loader lies outside {SOURCE}. "
            f"Merge /lib into {SOURCE}."
        )
    folders = [os.path.dirname(path) for name, path in loaded.items() if name.startswith(("libc.so", "libc-"))]
    library_path = ":".join(dict.fromkeys(folders))
    return [loader, "--inhibit-cache", "--library-path", library_path, _inside(python), "-IS", layout.INSIDE_PROGRAM]


def _inside(path: str) -> str:
    return layout.INSIDE_HOST_USR + path.removeprefix(SOURCE)
