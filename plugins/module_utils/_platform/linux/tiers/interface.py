"""All that the launcher and the probe ask about a launch's tier.

Every tier runs the same stub in the same unit, and the same view furnishes it. A launch with an `image` has that for
its root. One with an `engine` is a container, whose unit starts a keeper instead of the stub.
"""

from __future__ import annotations

import re

from ...._model import layout
from ...._model.launch import LinuxLaunch
from ...._model.mounts import MountSpec
from ...._state.image_record import details_of
from ...._system.files import read_text
from .. import gpu
from . import host_python
from .supervisor import STUB_DESCRIPTOR


def start_command(launch: LinuxLaunch) -> list[str]:
    """What the unit starts."""
    if "engine" not in launch:
        return list(launch["stub"])
    instance = str(launch.get("instance", launch["agent"]))
    return [
        layout.PYTHON,
        "-IS",
        layout.PROGRAM,
        "_keep",
        launch["engine"],
        launch["image"],
        instance,
        str(launch["id"]),
        launch["profile"] or "-",
    ]


def stub_of(pid: int) -> int:
    """The stub of the unit whose main process is `pid`. A keeper shows its own by holding a descriptor of it."""
    try:
        held = re.search(r"^Pid:\t(\d+)$", read_text(f"/proc/{pid}/fdinfo/{STUB_DESCRIPTOR}"), re.MULTILINE)
        return int(held[1]) if held and "\nUid:\t0\t" in read_text(f"/proc/{pid}/status") else pid
    except OSError:
        return pid


def environment(launch: LinuxLaunch) -> dict[str, str]:
    """The launch's variables, over those that a container image sets."""
    own: dict[str, str] = launch["environment"]
    images: dict[str, str] = details_of(launch["image"]).get("variables", {}) if "image" in launch else {}
    if not images:
        return own
    first = [folder for folder in own["PATH"].split(":") if folder not in layout.SYSTEM_PATH]
    path = dict.fromkeys(filter(None, [*first, *images.get("PATH", "").split(":"), *layout.SYSTEM_PATH]))
    if own.get("LD_LIBRARY_PATH") == gpu.LENT_LIBRARIES and images.get("LD_LIBRARY_PATH"):
        own = {**own, "LD_LIBRARY_PATH": f"{images['LD_LIBRARY_PATH']}:{gpu.LENT_LIBRARIES}"}
    return {**images, **own, "PATH": ":".join(path)}


def probe_program(launch: LinuxLaunch) -> list[str]:
    return host_python.program() if "image" in launch else list(launch["stub"][:-1])


def probe_view(launch: LinuxLaunch) -> list[MountSpec]:
    """What the probe needs beyond the agent's own view."""
    if "image" not in launch:
        return []
    return [
        {"kind": "own", "path": host_python.INSIDE, "source": host_python.SOURCE},
        {"kind": "text", "path": host_python.PRELOAD, "content": ""},
    ]
