"""The exceptions that are shown to users as they stand."""

from __future__ import annotations


class SandboxError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""


class LeftBehind(SandboxError):
    """The host would not let something be removed, and it was made harmless instead. The removal goes on."""
