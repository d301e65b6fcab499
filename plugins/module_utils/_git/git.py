"""Runs git so that no configuration, however hostile, makes it run anything else."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterable
from typing import IO

from .._model.errors import SandboxError

PATIENCE = 600
SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.commitGraph": "false",
    "core.multiPackIndex": "false",
    "pack.useBitmaps": "false",
}
# A partial clone would otherwise fetch what it lacks, by any command that its remote names.
VARIABLES = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1", "LC_ALL": "C"}
INHERITED = (
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
)


def is_installed() -> bool:
    return shutil.which("git") is not None


def lines(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\n" for item in items))


class Git:
    def __init__(self, git_dir: str, settings: dict[str, str] | None = None, **variables: str) -> None:
        chosen = {**SETTINGS, **(settings or {})}
        self._variables = {
            name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name in INHERITED
        }
        self._variables.update(VARIABLES, GIT_DIR=git_dir, GIT_CONFIG_COUNT=str(len(chosen)), **variables)
        for number, (key, value) in enumerate(chosen.items()):
            self._variables.update({f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value})
        self._folder = variables.get("GIT_WORK_TREE", os.sep)

    def __call__(
        self, *arguments: str, feed: bytes | IO[bytes] = b"", into: IO[bytes] | None = None, patience: int = PATIENCE
    ) -> str:
        try:
            done = subprocess.run(
                ["git", *arguments],
                input=feed if isinstance(feed, bytes) else None,
                stdin=None if isinstance(feed, bytes) else feed,
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self._variables,
                cwd=self._folder,
                timeout=patience,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise SandboxError(f"git {arguments[0]} did not finish in {patience} seconds.") from None
        if done.returncode:
            raise SandboxError(
                f"git {arguments[0]} said: {' '.join(os.fsdecode(done.stderr).split())[:300].rstrip('.')}."
            )
        return os.fsdecode(done.stdout or b"")

    def types_of(self, names: Iterable[str]) -> dict[str, str]:
        """Leaves out objects that are missing."""
        answers = self("cat-file", "--batch-check=%(objectname) %(objecttype)", "--buffer", feed=lines(names))
        return {name: kind for name, kind in map(str.split, answers.splitlines()) if kind != "missing"}
