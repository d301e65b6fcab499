"""Runs the host's programs that download, such as its package manager."""

from __future__ import annotations

import os
import subprocess

from ..._system.commands import ENVIRONMENT

PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def run_online(*argv: str) -> subprocess.CompletedProcess[bytes]:
    """Run a command with the proxy that the play's environment names."""
    environment = {**ENVIRONMENT, **{name: os.environ[name] for name in PROXY_VARIABLES if name in os.environ}}
    return subprocess.run(argv, input=b"", capture_output=True, env=environment, umask=0o022, check=False)
