"""Runs the host's own programs, never through a shell."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator

from .._model.errors import SandboxError

# Fixed, so that the caller's PATH and locale change neither what runs nor what we parse.
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"}


def find_program(name: str) -> str | None:
    for folder in ENVIRONMENT["PATH"].split(":"):
        path = os.path.join(folder, name)
        if os.access(path, os.X_OK):
            return path
    return None


def run(*argv: str, data: bytes = b"", check: bool = True) -> subprocess.CompletedProcess[bytes]:
    try:
        done = subprocess.run(argv, input=data, capture_output=True, env=ENVIRONMENT, check=False)
    except FileNotFoundError:
        raise SandboxError(f"{argv[0]} is not installed on this host.") from None
    if check and done.returncode:
        raise SandboxError(f"{argv[0]} failed with status {done.returncode}: {error_output(done)}")
    return done


def start(*argv: str) -> subprocess.Popen[bytes]:
    """Start a program without waiting for it. Both of its outputs go to one pipe."""
    return subprocess.Popen(
        argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=ENVIRONMENT
    )


def output(*argv: str, check: bool = True) -> str:
    return run(*argv, check=check).stdout.decode(errors="replace")


def output_lines(*argv: str) -> Iterator[str]:
    """Yield the output line by line, for when it may not fit in memory."""
    with subprocess.Popen(
        argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=ENVIRONMENT, encoding="utf-8", errors="replace"
    ) as process:
        yield from process.stdout or ()
    if process.returncode:
        raise SandboxError(f"{argv[0]} failed with status {process.returncode}.")


def error_output(done: subprocess.CompletedProcess[bytes]) -> str:
    """Return the end of what a failed program printed, for an error message."""
    return (done.stderr or done.stdout).decode(errors="replace").strip()[-1500:]
