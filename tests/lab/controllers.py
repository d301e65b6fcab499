"""The oldest ansible-core that the collection supports."""

from __future__ import annotations

import sys
from pathlib import Path

import yaml

from .system import CACHE, call, say

RUNTIME = Path(__file__).parents[2] / "meta/runtime.yml"


def oldest_ansible():
    """The folder with its programs, which are installed at first use."""
    version = yaml.safe_load(RUNTIME.read_text())["requires_ansible"].removeprefix(">=")
    folder = CACHE / f"ansible-core-{version}"
    if not (folder / "ready").exists():
        say(f"Installing ansible-core ~={version}.")
        call(sys.executable, "-m", "venv", "--clear", folder)
        call(folder / "bin/pip", "install", "--quiet", f"ansible-core~={version}")
        (folder / "ready").touch()
    return folder / "bin"
