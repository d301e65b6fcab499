"""A lab image with needrestart, whose local package source can install Python, git and their libraries again."""

from __future__ import annotations

from .images import Image

UPDATED = ("libc6", "libssl3", "python3.11-minimal", "libpython3.11-minimal", "libpython3.11-stdlib", "git")


class UpdatableImage(Image):
    @property
    def script(self):
        download = f"mkdir -p /opt/lab-packages && cd /opt/lab-packages && apt-get -qq download {' '.join(UPDATED)}"
        return f"set -eu\n{download}\n{super().script}"


UPDATE_IMAGES = {"updatable": UpdatableImage("updatable", "bookworm", ("needrestart",))}
