"""What the shared code knows about a person who runs agents."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Literal, Protocol

# Whether an agent's `users` has a person. "unknown" means that a lookup failed, or may have.
Standing = Literal["listed", "unlisted", "unknown"]


def bare_name(name: str) -> str:
    """A directory may know one account as alice, Alice, CORP\\alice and alice@corp.example."""
    return name.rpartition("\\")[2].partition("@")[0].casefold()


class Person(Protocol):
    """An account of the host, as the kernel identified it. Wherever one is optional, None means root."""

    @property
    def name(self) -> str: ...

    @property
    def uid(self) -> int: ...

    @property
    def home(self) -> str: ...

    def is_listed(self, users: list[str]) -> bool:
        """Return True if a policy's `users` names this person or one of their groups."""

    def impersonated(self) -> AbstractContextManager[None]:
        """Return a context in which the kernel checks file access against this person's rights."""
