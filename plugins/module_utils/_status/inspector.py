"""What a platform provides so that shared code can read what runs. Nothing here changes the host."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Protocol


class Activity(Protocol):
    """A service or a run."""

    @property
    def unit(self) -> str:
        """The platform's name for it, such as that of a systemd unit."""

    @property
    def state(self) -> str:
        """One of running, starting, restarting, finished, failed and stopped."""

    @property
    def restarts(self) -> int: ...

    @property
    def generation(self) -> str | None:
        """The generation of the plan that a run was started under."""

    @property
    def instance(self) -> str | None:
        """The name of the instance, if this is a person's run."""

    def record(self) -> dict[str, Any]:
        """Return what was stored about a person's run when it started. Anything else has an empty record."""


class ProcessSnapshot(Protocol):
    """What runs at one moment, for any number of agents."""

    def service(self, name: str) -> Activity: ...

    def runs(self, name: str) -> Sequence[Activity]: ...

    def prewarmed(self, name: str) -> Sequence[Activity]:
        """Return the sandboxes that were started ahead of time, and wait for a person's next run."""


class Inspector(Protocol):
    def account_name(self, agent: str, /) -> str: ...

    def process_snapshot(self, names: list[str]) -> ProcessSnapshot: ...

    def gateway_is_running(self, instance: str) -> bool: ...

    def service_lines(self, name: str, since: float, count: int) -> list[str]:
        """Return at most `count` of the last lines that the service has logged since the time `since`."""

    def gateway_lines(self, instances: list[str], since: str) -> Iterator[tuple[str, str]]:
        """Yield the time and text of each line that these instances' gateways have logged."""

    def file_refusals(self, instance: str, since: str) -> Iterator[tuple[str, dict[str, str]]]:
        """Yield the time, `path` and `access` of each refusal. An agent's name stands for all of its instances."""
