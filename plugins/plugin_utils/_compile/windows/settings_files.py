"""Where an agent's settings files lie on Windows, and what some programs need there in order to find theirs."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._model.paths import is_within
from ..._policy.load import Policy
from ..config_files import PlacedFiles, place_without_mounts

# Gemini CLI skips a system settings file that administrators do not own, and ours belong to the agent.
INSTEAD_OF_VARIABLES = {"GEMINI_CLI_SYSTEM_SETTINGS_PATH": "~/.gemini/settings.json"}
# Codex asks Windows for the account's profile, which is not the agent's home, and ignores USERPROFILE.
FOLDER_VARIABLES = {"CODEX_HOME": "~/.codex"}


def place_settings(policy: Policy, files: dict[str, str]) -> PlacedFiles:
    settings = policy.settings.copy()
    given = settings["files"].get("config_fallback", {})
    fallbacks = {path: INSTEAD_OF_VARIABLES.get(target, target) for path, target in given.items()}
    settings["files"] = {**settings["files"], "config_fallback": fallbacks}
    placed = place_without_mounts(replace(policy, settings=settings), files, "~", "~/.agent-sandbox")
    for name, folder in FOLDER_VARIABLES.items():
        # Only with a file in it, since Codex refuses a folder that does not exist.
        if name not in settings["environment"] and any(is_within(path, folder) for path in placed.texts):
            placed.variables[name] = folder
    return placed
