"""The one kind of configuration that comes back from a run: which branch a branch follows."""

from __future__ import annotations

import contextlib
import os
import re

from .._model.errors import SandboxError
from .._model.printable import listing
from . import config, refs
from .repository import Repository

UPSTREAM = re.compile(r"branch\.(.+)\.(remote|merge|rebase)")
# What git sets by itself, and nobody will miss.
BY_THE_WAY = re.compile(
    r"extensions\.worktreeconfig|core\.repositoryformatversion|lfs\.(repositoryformatversion|.+\.(access|locksverify))"
)


def carry(repository: Repository, given: bytes, left: bytes) -> list[str]:
    try:
        before, after = dict(config.parse(given)), dict(config.parse(left))
    except SandboxError:
        return ["The agent's git configuration cannot be read, so none of it was taken."]
    # Any other remote would be an address of the agent's choosing, to which the person's next push would go.
    remotes = {
        ".",
        *(key[len("remote.") : -len(".url")] for key in before if key.startswith("remote.") and key.endswith(".url")),
    }
    changed = sorted({key for key, _value in before.items() ^ after.items()})
    path, refused = os.path.join(repository.common, "config"), []
    branches = refs.read(repository) if changed else {}
    for key in changed:
        match, value = UPSTREAM.fullmatch(key), after.get(key)
        if match and value is None:
            with contextlib.suppress(SandboxError):
                repository.git("config", "--file", path, "--unset-all", key)
        elif match and value and f"refs/heads/{match[1]}" in branches and _is_harmless(match[2], value, remotes):
            repository.git("config", "--file", path, "--replace-all", key, value)
        elif value is not None and not BY_THE_WAY.fullmatch(key):
            refused.append(key)
    return [f"Git settings that the agent made were not taken: {listing(refused)}."] if refused else []


def _is_harmless(name: str, value: str, remotes: set[str]) -> bool:
    return {"remote": value in remotes, "merge": refs.is_fit(value), "rebase": value in ("true", "false", "merges")}[
        name
    ]
