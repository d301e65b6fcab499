"""Finds copies of the policy's keys and secrets in places that do not keep them secret."""

from __future__ import annotations

import base64
import contextlib
from collections.abc import Iterable, Iterator

from .._policy.load import Policy
from .._policy.problems import Problems

# A shorter value, such as "true" or "ollama", can occur anywhere by chance.
MIN_LENGTH = 12

# Each value, and the words that name it in an error.
Secrets = dict[bytes, str]


def brokered_keys(policies: Iterable[Policy]) -> Secrets:
    """Return the values that only a gateway may hold."""
    return _long_enough(
        (form, f"the real key of {name} in {policy.where}")
        for policy in policies
        for name, stored in policy.keys.items()
        for form in _forms(stored)
    )


def _forms(stored: str) -> Iterator[str]:
    yield stored
    # A key for Basic authentication is stored as USER:KEY in base64.
    with contextlib.suppress(ValueError):
        yield base64.b64decode(stored, validate=True).decode().partition(":")[2]


def _long_enough(values: Iterable[tuple[str, str]]) -> Secrets:
    return {value.encode(errors="replace"): name for value, name in values if len(value) >= MIN_LENGTH}


def find_copy(chunks: Iterable[bytes], secrets: Secrets) -> str | None:
    """Return the name of a value that occurs in the stream, even across two chunks."""
    if not secrets:
        return None
    overlap, window = max(map(len, secrets)), b""
    for chunk in chunks:
        window = window[-overlap:] + chunk
        for value, name in secrets.items():
            if value in window:
                return name
    return None


def check_settings(policies: list[Policy], keys: Secrets, problems: Problems) -> None:
    """Refuse copies in the settings that the agent reads and that diffs and `status --json` show."""
    for policy in policies:
        # One agent's secret, such as an address or an account's name, may be an ordinary setting of another.
        own = ((value, f"the value of {policy.where}.secrets.{name}") for name, value in policy.secrets.items())
        secrets, settings = {**_long_enough(own), **keys}, policy.settings
        places = {
            "command": settings.get("command"),
            **{f"environment.{name}": value for name, value in settings["environment"].items()},
            **{f"files.config.{path}": content for path, content in settings["files"]["config"].items()},
            "briefing": settings["briefing"],
            "install.command": settings.get("install", {}).get("command"),
        }
        for key, content in places.items():
            if name := find_copy(_texts(content), secrets):
                problems.add(
                    f"{policy.where}.{key}",
                    f"it holds {name}, which the agent could read there and diffs would show. "
                    "Have the program read a credential's placeholder or a secret from its variable",
                )


def _texts(content: object) -> Iterator[bytes]:
    if isinstance(content, dict):
        content = [*content, *content.values()]
    if isinstance(content, list):
        for item in content:
            yield from _texts(item)
    elif content is not None:
        yield str(content).encode(errors="replace") + b"\0"
