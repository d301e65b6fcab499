"""Checks `intercept`, and says which command it claims in people's shells."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from typing import Any

from .problems import Problems

# It becomes the name of a function in three shells.
PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}")
# People need these for other things: programs that start other programs, and the shells' own words.
RESERVED = re.compile(
    r"(ba|da|z|k|c|tc|fi)?sh|python[0-9.]*|node|nodejs|bun|bunx|deno|ruby|perl|java|go|npm|npx|pnpm|yarn|pipx|uv|uvx"
    r"|env|sudo|git|make|docker|podman|agent-sandbox.*"
    r"|_|and|argparse|begin|break|builtin|case|cd|command|continue|coproc|do|done|echo|elif|else|end|esac|eval|exec"
    r"|exit|export|fi|for|foreach|function|if|in|not|or|printf|read|repeat|return|select|set|source|status|string"
    r"|switch|test|then|time|until|while"
)


def intercepted_name(settings: Mapping[str, Any]) -> str | None:
    """`sandbox_defaults` may set the key for all agents, so it does nothing for one that nobody runs in a workspace."""
    if settings.get("intercept") and settings.get("command") and settings["users"] and settings["files"]["workspaces"]:
        name: str = posixpath.basename(settings["command"][0])
        return name
    return None


def check_intercept(merged: Mapping[str, Any], own: Mapping[str, Any], where: str, problems: Problems) -> None:
    name, key = intercepted_name(merged), f"{where}.intercept"
    if name is None:
        if own.get("intercept"):
            problems.add(key, "true needs a command, users and files.workspaces. Add them, or remove the key")
    elif not PLAIN_NAME.fullmatch(name):
        problems.add_value(key, name, "cannot be the name of a shell function. Rename the command, or set false")
    elif RESERVED.fullmatch(name):
        fix = "Start `command` with the agent's own program, or set false"
        problems.add_value(key, name, f"would be intercepted, but people need it for other things. {fix}")


def check_intercepted_names(agents: Mapping[str, Mapping[str, Any]], problems: Problems) -> None:
    """`agents` has each agent's settings, by where it is defined."""
    owners: dict[str, str] = {}
    for where, settings in agents.items():
        name = intercepted_name(settings) if settings["state"] == "present" else None
        if name and owners.setdefault(name, where) != where:
            error = f"is also intercepted by {owners[name]}. Set false for one of the two"
            problems.add_value(f"{where}.intercept", name, error)
