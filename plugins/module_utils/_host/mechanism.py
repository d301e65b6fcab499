"""What a platform provides to the shared code. Each platform has one module with these functions, named in platforms.py."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from .._engine.reconcile import Resource
    from .manifest import Manifest, Plan
    from .proof.evidence import Evidence
    from .resources import Builder


class Fact(NamedTuple):
    """Something read back from the host."""

    control: str
    holds: bool
    claim: str

    def __str__(self) -> str:
        return self.claim if self.holds else f"not true: {self.claim}"


class Activity(NamedTuple):
    """A service or a run. `unit` is the platform's name for it."""

    unit: str
    # running, starting, restarting, finished, failed or stopped
    state: str
    pid: int
    restarts: int = 0
    # A run's. The service's is in its admission record.
    generation: str | None = None


class Census(Protocol):
    """One look at what runs, for any number of agents."""

    def service(self, name: str) -> Activity: ...

    def runs(self, name: str) -> list[Activity]: ...


class Prover(Protocol):
    def probe(self, evidence: Evidence) -> None:
        """Attempts the plan's checks through the real launcher, and sets `evidence.probed` if they ran."""


class Mechanism(Protocol):
    def dispatch(self, command: str, words: list[str]) -> int | None:
        """Runs run, exec and the platform's own commands, which start with _. None for any other."""

    def gather_facts(self, paths_by_agent: dict[str, list[str]]) -> dict[str, Any]: ...

    def resource_kinds(self, builder: Builder) -> dict[str, Callable[..., Resource]]:
        """Beside the files, trees and secrets that every platform has."""

    def census(self, names: list[str]) -> Census: ...

    def live_facts(self, activity: Activity, manifest: Manifest) -> list[Fact]:
        """Whether it is still inside the fence that it was started with. Empty if it does not run."""

    def restart_services(self, names: list[str]) -> dict[str, str]:
        """Returns the cause for each service that did not start."""

    def end_runs(self, units: list[str]) -> None: ...

    def stop_everything(self, name: str) -> None:
        """Ends every process of the agent, and its gateways."""

    def renew_helpers(self) -> None:
        """The program has changed: what runs it for long must come back with the new one."""

    def release(self, name: str | None) -> None:
        """Lets go of what no plan records, when an agent is removed, or with None, after the last."""

    def network_fault(self, name: str, plan: Plan | None) -> str | None:
        """How the running gateways and packet filters differ from the plan."""

    def bring_network_into_line(self, name: str, plan: Plan | None) -> None: ...

    def gateway_is_running(self, name: str) -> bool: ...

    def proving(self, plans: list[Plan]) -> AbstractContextManager[Prover]:
        """Makes the canaries, and takes them away again."""

    def show_logs(self, name: str, lines: int, follow: bool, as_json: bool) -> None: ...

    def gateway_lines(self, name: str, since: str) -> Iterator[tuple[str, str]]:
        """The time and text of each line that the agent's gateway has logged."""

    def file_refusals(self, plan: Plan, since: str) -> Iterator[tuple[str, dict[str, str]]]:
        """The time of each, with its path and access."""

    def path_fate(self, plan: Plan, path: str) -> tuple[str, str, str]:
        """The real path, the agent's access to it (read, write, hidden or none), and the rule behind that."""
