"""Git's settings for credentials with `git: true`.

They travel in a variable, since some agents run git without its system and global files. Of git's two ways to do
that, this is the one that tools neither renumber nor thin out by dropping every variable with KEY in its name.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...module_utils._model.launch import placeholder_mark
from ...module_utils._model.network.rules import DEFAULT_PORT, join_port

VARIABLE = "GIT_CONFIG_PARAMETERS"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def git_parameters(variable: str, upstream: dict[str, Any], local_url: str) -> Iterator[str]:
    authority = join_port(upstream["host"], upstream["port"])
    host, path = authority.rpartition(":")[0], f"{upstream['path']}/"
    authority = authority.removesuffix(f":{DEFAULT_PORT}")
    remotes = (
        f"https://{authority}{path}",
        f"git@{host}:{path[1:]}",
        f"ssh://git@{host}{path}",
        f"ssh://git@{host}:22{path}",
    )
    settings = [(f"url.{local_url}/.insteadOf", remote) for remote in remotes]
    # Unlike a password, a header goes with the first request too.
    settings.append((f"http.{local_url}/.extraHeader", f"Authorization: Bearer {placeholder_mark(variable)}"))
    return (f"{_quoted(key)}={_quoted(value)}" for key, value in settings)
