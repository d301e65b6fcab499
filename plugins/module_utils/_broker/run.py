"""The one sequence by which root starts an agent for a caller, on every platform. An audit starts at run_agent()."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Protocol, TypeVar

from .._model.audit import Mode, RunDetails
from .._model.errors import SandboxError, code_of
from .._model.person import Person
from .._model.plan import Plan
from .._model.results import CheckResult
from .._state import audit
from .._state.access import plan_for_run
from .._state.instances import Instance
from .._state.manifest import Manifest, agent_names
from .instances import InstanceMaker, ensure_instance

Outcome_co = TypeVar("Outcome_co", covariant=True)


class RunBackend(Protocol[Outcome_co]):
    """A platform's part of one run. The methods are called in this order, the first three only for a person.

    A method that makes something pushes its undoing onto the ExitStack with which the backend was made.
    """

    def open_checkout(self) -> None:
        """Resolve the person's paths with their own rights, and refuse a folder that may not be shared."""

    def instance_maker(self) -> InstanceMaker: ...

    def share_checkout(self, instance: Instance) -> None:
        """Make this a run of the person's instance, and give that access to the checkout and the personal paths."""

    def start(self) -> None:
        """Start the sandbox with only our stub in it. From here on, a deploy or a stop must be able to find it."""

    def check_confinement(self) -> Iterable[CheckResult]:
        """Read back from the kernel how the stub is confined."""

    def connect(self) -> None:
        """Add what only a started sandbox can take, such as mounts, streams and the watch over hidden paths."""

    def admit(self) -> None:
        """Give the stub the command and its secrets. The agent's own code runs from here on."""

    def attend(self) -> Outcome_co:
        """Relay between the caller and the sandbox until either has gone."""


def run_agent(
    agent: str,
    verb: Mode,
    argv: list[str],
    person: Person | None,
    new_backend: Callable[[Plan, ExitStack], RunBackend[Outcome_co]],
    details: RunDetails,
) -> Outcome_co:
    """Run the agent to its end. `person` is None for root, whose runs use the service's instance.

    The platform fills in `details` as the run goes on, for the audit trail.
    """
    try:
        plan = plan_for_run(agent, verb, argv, person)
    except SandboxError as error:
        if agent in agent_names():
            audit.record_refusal(agent, verb, argv, person, str(error))
        raise
    # Leaving this block finishes the run: it ends the sandbox, takes the shares back and hands over the commits.
    with audit.recording(plan, verb, argv, person, details), ExitStack() as cleanup:
        try:
            backend = new_backend(plan, cleanup)
            if person:
                backend.open_checkout()
                instance = ensure_instance(agent, person.name, person.uid, backend.instance_maker())
                backend.share_checkout(instance)
            backend.start()
            require_confined(backend.check_confinement())
            backend.connect()
            require_in_force(plan)
            backend.admit()
        except (SandboxError, OSError) as error:
            raise SandboxError(f"refusing to start {agent}: {error}", code_of(error)) from error
        details["status"] = None
        return backend.attend()


def require_confined(results: Iterable[CheckResult]) -> None:
    if failed := [f"{result.control}: {result}" for result in results if not result.holds]:
        raise SandboxError(f"the confinement is incomplete. {'; '.join(failed)}.")


def require_in_force(plan: Plan) -> None:
    """Refuse if a deploy or an emergency stop has come since `plan` was read.

    Both write their record first and then look for sandboxes to end. A launcher makes its sandbox visible first and
    then calls this, so at least one side sees the other.
    """
    if Manifest(plan["name"]).startable_plan() != plan:
        raise SandboxError("its policy changed just now. Try again.")
