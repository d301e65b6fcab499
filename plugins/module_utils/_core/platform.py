"""What a platform provides to the shared code: two modules, which platforms.py names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from .._engine.builder import Builder, Secrets
from .._model.person import Person
from .._model.results import CheckResult
from .._state.manifest import Manifest, Plan
from .proof.evidence import Evidence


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


class Prover(Protocol):
    def probe(self, evidence: Evidence) -> None:
        """Attempts the plan's checks through the real launcher, and sets `evidence.probed` if they ran."""


class Platform(Protocol):
    # The host and its accounts.

    def is_root(self) -> bool: ...

    def gather_facts(self, paths_by_agent: dict[str, list[str]]) -> dict[str, Any]: ...

    def is_id_taken(self, number: int) -> bool: ...

    def account_name(self, agent: str, /) -> str: ...

    def new_builder(self, bundle: str | None = None, secrets: Secrets | None = None) -> Builder:
        """Return a builder that knows this platform's kinds of resource. One of them must be `agent_directory`."""

    # People.

    def find_person(self, uid: Any) -> Person:
        """By the `uid` in a run's record. Raises SandboxError for one who is gone."""

    # What runs.

    def process_snapshot(self, names: list[str]) -> ProcessSnapshot: ...

    def processor_seconds(self, name: str) -> float:
        """Return the processor time that the agent has used so far, or 0 where the platform does not measure it."""

    def check_live_confinement(self, activity: Any, manifest: Manifest) -> list[CheckResult]:
        """Whether one of the census is still inside the fence that it was started with. Empty if it does not run."""

    def service_error(self, plan: Plan, activity: Any) -> str | None:
        """Why a started service is not what its plan describes."""

    def service_refusal(self, name: str) -> str | None:
        """Why its last start was refused."""

    def restart_services(self, names: list[str]) -> dict[str, str]:
        """Returns the cause for each service that did not start."""

    def end_runs(self, units: list[str], /) -> None: ...

    def stop_everything(self, name: str) -> None:
        """Ends every process of the agent, and its gateways."""

    def has_processes(self, name: str) -> bool: ...

    def end_at_once(self, names: list[str]) -> dict[str, str]:
        """Like stop_everything, with no time to tidy up and no need of a manifest. Returns the cause where something may be left."""

    def renew_helpers(self) -> None:
        """The program has changed: what runs it for long must come back with the new one."""

    def release(self, name: str | None) -> None:
        """Lets go of what no plan records: before an agent's resources are removed, or with None, after the shared ones."""

    def revoke_leftover_access(self, manifest: Manifest) -> list[CheckResult]:
        """Try again to remove ACL entries that the plan in force does not grant, and say whether any are left."""

    # The network.

    def network_error(self, name: str, plan: Plan | None) -> str | None:
        """How the running gateways and packet filters differ from the plan."""

    def reconcile_network(self, name: str, plan: Plan | None) -> None: ...

    def gateway_is_running(self, instance: str) -> bool: ...

    # The proof.

    def proving(self, plans: list[Plan]) -> AbstractContextManager[Prover]:
        """Makes the canaries, and takes them away again."""

    def try_as_unauthorised_user(self, evidence: Evidence) -> None:
        """Adds to people.access, once the plan is in force."""

    # Reports.

    def show_logs(self, name: str, lines: int, follow: bool, as_json: bool) -> None: ...

    def service_lines(self, name: str, since: float, count: int) -> list[str]:
        """Return at most `count` of the last lines that the service has logged since the time `since`."""

    def gateway_lines(self, instances: list[str], since: str) -> Iterator[tuple[str, str]]:
        """The time and text of each line that these instances' gateways have logged."""

    def file_refusals(self, instance: str, since: str) -> Iterator[tuple[str, dict[str, str]]]:
        """The time of each, with its `path` and `access`. An agent's name stands for all of its instances."""

    def path_access(self, plan: Plan, path: str) -> tuple[str, str, str]:
        """The real path, the agent's access to it (read, write, hidden or none), and the rule behind that."""
