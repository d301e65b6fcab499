"""The names and paths of the image tiers, on which the compiler and the host agree."""

from __future__ import annotations

from .. import layout
from ..launch import LinuxLaunch

# Where an image is shown the host's GPU driver.
GPU_LIBRARIES, GPU_PROGRAMS = f"{layout.RUNTIME}/gpu/lib", f"{layout.RUNTIME}/gpu/bin"


def supervisor_command(launch: LinuxLaunch) -> list[str]:
    """Return what a container's unit starts. Installed units hold this line, so its form must stay."""
    instance = launch.get("instance", launch["agent"])
    arguments = [launch["engine"], launch["image"], instance, str(launch["id"]), launch["profile"] or "-"]
    return [layout.PYTHON, "-IS", layout.PROGRAM, "_keep", *arguments]
