"""Chooses the platform. No other file does: shared code is handed the one that is loaded here."""

from __future__ import annotations

import importlib

from .._core.platform import Platform
from .._model.host import SYSTEM


def load_platform() -> Platform:
    if SYSTEM == "Darwin":
        from .._platform.macos import platform as macos

        return macos
    if SYSTEM == "Windows":
        # Imported by name, so that Ansible packs none of it into the modules for other hosts.
        windows: Platform = importlib.import_module(".._platform.windows.platform", __package__)
        return windows
    from .._platform.linux import platform as linux

    return linux
