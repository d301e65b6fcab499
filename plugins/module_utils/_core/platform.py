"""What Linux, macOS and Windows each provide to the shared code, in `_platform/NAME/platform.py`."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, Protocol

from .._engine.builder import Builder, Secrets
from .._model.evidence import Evidence
from .._model.person import Person, Standing
from .._model.plan import Plan
from .._model.results import CheckResult
from .._state.manifest import Manifest
from .._status.inspector import Inspector
from .proof.canary_site import Site
from .proof.check import Prober


class Platform(Inspector, Protocol):
    # The host and its accounts.

    def is_root(self) -> bool: ...

    def gather_facts(self, paths_by_agent: dict[str, list[str]]) -> Mapping[str, object]: ...

    def is_id_taken(self, number: int) -> bool: ...

    def new_builder(self, bundle: str | None = None, secrets: Secrets | None = None) -> Builder:
        """Return a builder that knows this platform's kinds of resource. One of them must be `agent_directory`."""

    # People.

    def find_person(self, uid: Any) -> Person:
        """Return the person with the `uid` of a run's record. Raise SandboxError if the account is gone."""

    def standing_of(self, name: str, uid: int, users: list[str]) -> Standing:
        """Return whether `users` has the person who had this name and uid. One whose account is gone is unlisted."""

    # What runs.

    def processor_seconds(self, name: str) -> float:
        """Return the processor time that the agent has used so far, or 0 where the platform does not measure it."""

    def check_live_confinement(self, activity: Any, manifest: Manifest) -> list[CheckResult]:
        """Check that a service or run is still confined as it was started. Return nothing if it does not run."""

    def restart_services(self, names: list[str]) -> dict[str, str]:
        """Restart these agents' services, and return the cause for each that did not start."""

    def end_runs(self, units: list[str], /) -> None: ...

    def stop_everything(self, name: str) -> None:
        """End every process of the agent in good order, and its gateways."""

    def has_processes(self, name: str) -> bool: ...

    def kill_agents(self, names: list[str]) -> dict[str, str]:
        """Kill the agents' processes without reading a manifest. Return the cause for each that may have some left."""

    def restart_helpers(self) -> None:
        """Have our long-running processes give way to a new program, as gently as the platform can."""

    def release(self, name: str | None) -> None:
        """Undo what no plan records: for an agent before its resources go, or with None after the shared ones."""

    def revoke_leftover_access(self, manifest: Manifest) -> list[CheckResult]:
        """Try again to remove ACL entries that the plan in force does not grant, and say whether any are left."""

    # The network.

    def network_error(self, name: str, plan: Plan | None) -> str | None:
        """Return how the running gateways and packet filters differ from the plan, or None."""

    def reconcile_network(self, name: str, plan: Plan | None) -> None: ...

    def end_gateway(self, instance: str) -> None:
        """End the gateway of an instance that has no runs, so that it forgets what it was given."""

    # The proof.

    def make_prober(self, plans: list[Plan], site: Site, cleanup: ExitStack, /) -> Prober:
        """Make the canaries that these plans need. `cleanup` removes them."""

    def try_as_unauthorised_user(self, evidence: Evidence) -> None:
        """Try to start the agent as somebody whom it does not list, and add the outcome to people.access."""

    # Reports.

    def show_logs(self, name: str, lines: int, follow: bool, as_json: bool) -> None: ...

    def path_access(self, plan: Plan, path: str) -> tuple[str, str, str]:
        """Return the real path, the agent's access to it (read, write, hidden or none), and the deciding rule."""
