"""An agent's install: the job that a plan holds for it, and the versions of a runtime that it accepts."""

from __future__ import annotations

import re
import shlex
from typing import TypedDict

from .launch import LinuxLaunch
from .plan import GatewayProxy
from .policy import InstallSettings

DEFAULT_MINUTES, DEFAULT_SIZE = 15, 2 << 30
# The package managers that an install can use, each with the runtime that it needs.
RUNTIMES = {"npm": "node", "pip": "python"}
VERSION_BOUND = r"(>=|<)([0-9]{1,4}(?:\.[0-9]{1,4}){0,2})"


class InstallJob(TypedDict):
    settings: InstallSettings
    # The host puts the installer's own account and network in it, and adds the registries.
    launch: LinuxLaunch
    # The agent's own network.deny and proxy hold for its install too.
    deny: list[str]
    proxy: GatewayProxy | None
    ca_bundle: str | None


def version_numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", text)[:3]]


def satisfies(version: str, bounds: str) -> bool:
    """Return True if `version`, such as v18.20.4, lies within `bounds`, such as >=18,<23."""
    found = version_numbers(version)
    return all(
        (found >= version_numbers(limit)) == (relation == ">=") for relation, limit in re.findall(VERSION_BOUND, bounds)
    )


def install_key(folder: str) -> str:
    """Return the key of the resource for the folder .../AGENT/install-DIGEST."""
    agent, name = folder.split("/")[-2:]
    return f"{name.replace('-', ' ')} of {agent}"


def tools_of(settings: InstallSettings) -> list[str]:
    """Return the package managers that the install uses, for a preset's tool or for its own command."""
    return [tool for tool in RUNTIMES if tool in settings or tool in settings["tools"]]


def describe(settings: InstallSettings) -> str:
    steps = []
    if "version" in settings:
        steps.append(f"{settings.get('npm') or settings['pip']} {settings['version']}")
    if "command" in settings:
        steps.append(shlex.join(settings["command"]))
    return ", then ".join(steps)
