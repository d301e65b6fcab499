"""The host's npm and pip, which an install uses, and the versions of their runtimes."""

from __future__ import annotations

import re
import shutil

from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.install import RUNTIMES, satisfies, tools_of
from ...._model.policy import InstallSettings
from ...._system.commands import find_program, output, run
from ..resources.packages import Package

SANDBOX_PATH = ":".join(layout.SYSTEM_PATH)


def find_as_sandbox(program: str) -> str | None:
    """Unlike root's own programs, these may lie in /usr/local."""
    return shutil.which(program, path=SANDBOX_PATH)


class PackageManager(Package):
    """npm, or the part of Python that puts pip in a new virtual environment."""

    def is_installed(self) -> bool:
        if self.program == "npm":
            return bool(find_as_sandbox("npm"))
        return (
            bool(find_program("python3")) and not run(layout.PYTHON, "-Ic", "import ensurepip", check=False).returncode
        )


def _version_of(runtime: str) -> str | None:
    """Return the version that the host has or that apt would install, or None if neither is known."""
    if program := find_as_sandbox("node") if runtime == "node" else find_program("python3"):
        text, pattern = output(program, "--version"), r"([0-9]+\.[0-9.]+)"
    else:
        package = "nodejs" if runtime == "node" else "python3"
        text = output("apt-cache", "policy", package, check=False) if find_program("apt-cache") else ""
        pattern = r"Candidate: (?:[0-9]+:)?([0-9]+\.[0-9.]+)"
    return found[1] if (found := re.search(pattern, text)) else None


def require_runtimes(agent: str, settings: InstallSettings) -> None:
    accepted = {"node": settings.get("node"), "python": settings.get("python")}
    for runtime in map(RUNTIMES.__getitem__, tools_of(settings)):
        if (bounds := accepted[runtime]) and (version := _version_of(runtime)) and not satisfies(version, bounds):
            remedy = (
                "Install such a Node under /usr or /usr/local"
                if runtime == "node"
                else f"Use a host whose {layout.PYTHON} fits"
            )
            raise SandboxError(
                f"The install of {agent} needs {runtime} {bounds}, and this host's is {version}. {remedy}. "
                f"If the pinned version does work with {version}, change install.{runtime}."
            )
