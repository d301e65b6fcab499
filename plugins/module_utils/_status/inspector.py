"""What a platform provides so that shared code can read what runs. Nothing here changes the host."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Protocol


class Activity(Protocol):
    """A service or a run."""

    @property
    def unit(self) -> str:
        """The platform's name for it."""

    @property
    def state(self) -> str:
        """running, starting, restarting, finished, failed or stopped"""

    @property
    def restarts(self) -> int: ...

    @property
    def generation(self) -> str | None:
        """Of a run."""

    @property
    def instance(self) -> str | None:
        """Of a person's run."""

    def record(self) -> dict[str, Any]:
        """Of a person's run: their `uid`, the plan's `people`, and the `launch` with its `directory`. Else empty."""


class ProcessSnapshot(Protocol):
    """One look at what runs, for any number of agents."""

    def service(self, name: str) -> Activity: ...

    def runs(self, name: str) -> Sequence[Activity]: ...

    def spares(self, name: str) -> Sequence[Activity]:
        """Sandboxes that wait for a person's next run."""


class Inspector(Protocol):
    def account_name(self, agent: str, /) -> str: ...

    def process_snapshot(self, names: list[str]) -> ProcessSnapshot: ...

    def gateway_is_running(self, instance: str) -> bool: ...

    def service_lines(self, name: str, since: float, count: int) -> list[str]:
        """Return at most `count` of the last lines that the service has logged since the time `since`."""

    def gateway_lines(self, instances: list[str], since: str) -> Iterator[tuple[str, str]]:
        """The time and text of each line that these instances' gateways have logged."""

    def file_refusals(self, instance: str, since: str) -> Iterator[tuple[str, dict[str, str]]]:
        """The time of each, with its `path` and `access`. An agent's name stands for all of its instances."""
