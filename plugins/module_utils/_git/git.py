"""Runs git in such a way that no config, however hostile, can make it run another program."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterable
from typing import IO

from .._model.errors import SandboxError

TIMEOUT_SECONDS = 600
SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.commitGraph": "false",
    "core.multiPackIndex": "false",
    "pack.useBitmaps": "false",
}
# Before git 2.36, "false" names a program to run. An empty value turns the monitor off in every version.
NO_MONITOR = ("-c", "core.fsmonitor=")
# A partial clone would otherwise fetch missing objects, using any command that its remote names.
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
        self,
        *arguments: str,
        stdin: bytes | IO[bytes] = b"",
        stdout: IO[bytes] | None = None,
        timeout: int = TIMEOUT_SECONDS,
    ) -> str:
        try:
            result = subprocess.run(
                ["git", *NO_MONITOR, *arguments],
                input=stdin if isinstance(stdin, bytes) else None,
                stdin=None if isinstance(stdin, bytes) else stdin,
                stdout=stdout or subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self._variables,
                cwd=self._folder,
                timeout=timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise SandboxError(f"git {arguments[0]} did not finish in {timeout} seconds.") from None
        if result.returncode:
            error_output = " ".join(os.fsdecode(result.stderr).split())[:300].rstrip(".")
            raise SandboxError(f"git {arguments[0]} said: {error_output}.")
        return os.fsdecode(result.stdout or b"")

    def types_of(self, names: Iterable[str]) -> dict[str, str]:
        """Return the type of each object that exists."""
        answers = self("cat-file", "--batch-check=%(objectname) %(objecttype)", "--buffer", stdin=lines(names))
        return {name: kind for name, kind in map(str.split, answers.splitlines()) if kind != "missing"}
