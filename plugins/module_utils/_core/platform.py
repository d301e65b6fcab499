"""What a platform provides to the shared code: two modules, which platforms.py names."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any, Protocol

from .._engine.builder import Builder, Secrets
from .._model.evidence import Evidence
from .._model.person import Person
from .._model.plan import Plan
from .._model.results import CheckResult
from .._state.manifest import Manifest
from .._status.inspector import Inspector
from .proof.canary_site import Site
from .proof.check import Prober


class Platform(Inspector, Protocol):
    # The host and its accounts.

    def is_root(self) -> bool: ...

    def gather_facts(self, paths_by_agent: dict[str, list[str]]) -> dict[str, Any]: ...

    def is_id_taken(self, number: int) -> bool: ...

    def new_builder(self, bundle: str | None = None, secrets: Secrets | None = None) -> Builder:
        """Return a builder that knows this platform's kinds of resource. One of them must be `agent_directory`."""

    # People.

    def find_person(self, uid: Any) -> Person:
        """By the `uid` in a run's record. Raises SandboxError for one who is gone."""

    # What runs.

    def processor_seconds(self, name: str) -> float:
        """Return the processor time that the agent has used so far, or 0 where the platform does not measure it."""

    def check_live_confinement(self, activity: Any, manifest: Manifest) -> list[CheckResult]:
        """Whether one of the census is still inside the fence that it was started with. Empty if it does not run."""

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

    # The proof.

    def proving(self, plans: list[Plan], site: Site, cleanup: ExitStack, /) -> Prober:
        """Make the canaries that these plans need. `cleanup` removes them."""

    def try_as_unauthorised_user(self, evidence: Evidence) -> None:
        """Adds to people.access, once the plan is in force."""

    # Reports.

    def show_logs(self, name: str, lines: int, follow: bool, as_json: bool) -> None: ...

    def path_access(self, plan: Plan, path: str) -> tuple[str, str, str]:
        """The real path, the agent's access to it (read, write, hidden or none), and the rule behind that."""
