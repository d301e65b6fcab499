"""Reports the presets whose programs a platform stops or hinders."""

from __future__ import annotations

from .._policy.load import Policy
from .._policy.problems import Problems
from .platform_keys import PLATFORM_NAMES

# By platform and preset, why the program cannot start.
UNUSABLE = {
    "macOS": {
        "openclaw": "OpenClaw keeps its locks in /tmp whatever TMPDIR says, and a Mac has no private /tmp for an agent",
    },
}


def check_presets(policy: Policy, system: str, problems: Problems, notices: list[str]) -> None:
    platform, settings = PLATFORM_NAMES[system], policy.settings
    presets = settings.get("presets", [])
    for preset, cause in UNUSABLE.get(platform, {}).items():
        if preset in presets:
            error = f"does not work on {platform}: {cause}. Deploy this agent only to other hosts, such as a Linux VM"
            problems.add_value(f"{policy.where}.presets", preset, error)
    # Only Linux can put the private git directory at .git, where Aider looks. Sharing it is the owner's decision.
    if "aider" in presets and platform != "Linux" and settings["files"]["workspaces"] and settings["git"] == "private":
        notices.append(
            f"{policy.where}: on {platform}, Aider finds no repository with git: private, so it makes no commits and "
            "no map of the code. With git: shared it does, but the agent can then run commands as the user."
        )
