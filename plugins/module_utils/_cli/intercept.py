"""Tells the shell function of `intercept` which command to start, by its exit status. It runs as the person."""

from __future__ import annotations

import os
import pwd

from .._model.errors import SandboxError
from .._model.paths import is_in_home, is_within
from .._system.exits import NOT_FOUND, print_error
from .posix_client import ask_helper

CONFINED, OWN = 0, 3


def main(agent: str, name: str, *workspaces: str) -> int:
    if not (reason := _why_not_confined(agent, workspaces)):
        if os.isatty(2):
            print_error(f"starting the confined {agent}.")
        return CONFINED
    paths = (os.path.join(folder, name) for folder in os.get_exec_path())
    if any(os.path.isfile(path) for path in paths):
        return OWN
    print_error(f"you have no {name} of your own, and {reason}.")
    return NOT_FOUND


def _why_not_confined(agent: str, workspaces: tuple[str, ...]) -> str | None:
    """The folder is checked first, so that elsewhere nothing depends on the helper."""
    if os.getuid() == 0:
        return f"root's runs get no checkout. To start one anyway, use: agent-sandbox run {agent}"
    if not _is_in_workspace(workspaces):
        return f"the confined {agent} starts only for its users, in a checkout under {', '.join(workspaces)}"
    try:
        ask_helper(["plan", agent])
    except SandboxError as error:
        # After any other error, `run` says what is wrong. A stopped or broken agent must not give way to a bare one.
        if error.code == "not-authorised":
            return f"you may not use the confined {agent}. An administrator can add you to its key users"
    return None


def _is_in_workspace(workspaces: tuple[str, ...]) -> bool:
    try:
        directory, home = os.getcwd(), pwd.getpwuid(os.getuid()).pw_dir
    except (OSError, KeyError):
        return False
    folders = (home + typed[1:] if is_in_home(typed) else typed for typed in workspaces)
    return any(is_within(directory, os.path.realpath(folder)) for folder in folders)
