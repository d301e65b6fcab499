"""The one exception that is shown to users as it stands."""

from __future__ import annotations


class SandboxError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""
