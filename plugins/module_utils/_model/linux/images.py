"""The names, paths and messages of the tiers with an image, on which the compiler and the host agree."""

from __future__ import annotations

import hashlib
import json
from typing import TypedDict

from .. import layout
from ..launch import LinuxLaunch
from ..policy import ImageSource

IMAGES = f"{layout.STATE}/images"
# The image that Docker's pause container runs on.
EMPTY_SOURCE: ImageSource = {"empty": True}
# Where an image is shown the host's GPU driver.
GPU_LIBRARIES, GPU_PROGRAMS = f"{layout.RUNTIME}/gpu/lib", f"{layout.RUNTIME}/gpu/bin"
DEBIAN_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class ContainerConfig(TypedDict):
    """What the supervisor sends to a container's first process, which confines itself with it."""

    id: int
    profile: str | None
    filters: list[str]  # Seccomp programs, in hex.


def folder_of(image_format: str, source: ImageSource) -> str:
    """Return an image's folder in the store. A file is identified by its digest, wherever it comes from."""
    identity = {key: value for key, value in source.items() if key != "file"}
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:24]
    return f"{IMAGES}/{image_format}-{digest}"


def supervisor_command(launch: LinuxLaunch) -> list[str]:
    """Return what a container's unit starts. Installed units hold this line, so its form must stay."""
    instance = launch.get("instance", launch["agent"])
    arguments = [launch["engine"], launch["image"], instance, str(launch["id"]), launch["profile"] or "-"]
    return [layout.PYTHON, "-IS", layout.PROGRAM, "_keep", *arguments]
