"""Proves a plan on a Linux host: attempts from inside, through the real launcher, and inspection from outside."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable, Iterator
from functools import partial

from ...._core.proof.check import SECRET_VARIABLE, Act, Check
from ...._model import layout
from ...._model.errors import SandboxError
from ...._model.evidence import Evidence
from ...._model.launch import LinuxLaunch
from ...._model.plan import Plan
from ...._system.commands import run
from ...posix.proof.conversation import attempt_outside, converse
from ...posix.proof.unauthorised_user import nobody
from ..network import gateway_control
from ..privileged import confinement_check
from ..privileged.mounting import OpenMounts
from ..privileged.sandbox import Sandbox
from ..privileged.tiers.hooks import hooks_for
from ..privileged.tiers.host_python import probe_mounts, probe_program
from .canaries import Canaries
from .checks import canary_checks, policy_checks
from .people import CanaryPerson
from .vm import rounds


class Prover:
    """One set of canaries, tried once from outside, serves any number of agents."""

    def __init__(self, canaries: Canaries, plans: list[Plan]) -> None:
        self._canaries = canaries
        self._checks = list(canary_checks(canaries))
        with_people = [plan for plan in plans if plan.get("people")]
        self._person = person = CanaryPerson() if with_people else None
        every_check = self._checks + [check for plan in with_people if person for check in person.checks(plan)]
        twins = list({check.twin: None for check in every_check if check.twin})
        self._outside = dict(zip(twins, attempt_outside(twins, canaries.site, nobody())))
        # In one call, so that systemd starts them side by side. What fails here fails the probe, with its cause.
        units = [
            unit
            for plan in plans
            for unit in (layout.slice_unit(plan["name"]), layout.gateway_unit(plan["name"], "socket"))
        ]
        run("systemctl", "start", "--", *units, check=False)

    def probe(self, evidence: Evidence) -> None:
        plan = evidence.plan
        secret = os.urandom(8).hex()
        checks = self._checks + list(policy_checks(plan, secret))
        for facts in (confinement_check.check_profile, confinement_check.check_disk, confinement_check.check_limits):
            evidence.add_results(facts(plan["launch"]))
        try:
            for launch, due in rounds(plan["launch"], checks, self._canaries):
                began = time.monotonic()
                self._try(evidence, launch, due, secret)
                if launch.get("machine"):
                    evidence.boot_seconds = time.monotonic() - began
            if self._person and plan.get("people"):
                with self._person.lending(evidence) as launch:
                    run("systemctl", "start", "--", layout.gateway_unit(launch["instance"], "socket"), check=False)
                    self._try(
                        evidence, launch, [*checks, *self._person.checks(plan)], secret, self._person.plantings(plan)
                    )
        except (SandboxError, OSError) as error:
            evidence.add("process.launch", False, "attempted", str(error))
            return
        evidence.probed = True
        evidence.add("process.launch", True, "attempted", "start a command through the launcher: worked")

    def _try(
        self, evidence: Evidence, launch: LinuxLaunch, checks: list[Check], secret: str, more_acts: Iterable[Act] = ()
    ) -> None:
        refusals = self._attempt_inside(evidence, launch, [*(check.act for check in checks), *more_acts], secret)
        for check, refusal in zip(checks, refusals):
            check.weigh(evidence, refusal, self._outside)

    def _attempt_inside(
        self, evidence: Evidence, launch: LinuxLaunch, acts: list[Act], secret: str
    ) -> list[str | None]:
        """Unlike an agent, the probe is let into a faulty fence, to show what the fault allows."""
        tier = hooks_for(launch)
        site, lender = self._canaries.site, self._person.person if self._person else None
        with (
            OpenMounts(launch["view"] + probe_mounts(launch) + self._canaries.view(), launch["id"], lender) as view,
            contextlib.ExitStack() as stack,
        ):
            try:
                # First, so that the gateway starts while the sandbox does.
                await_gateway = stack.enter_context(
                    gateway_control.showing_canaries(confinement_check.instance_of(launch), site.gateway_settings())
                )
            except OSError as error:
                evidence.add(
                    "network.gateway", False, "attempted", f"the gateway's socket cannot be reached: {error.strerror}"
                )
                await_gateway = None
            # Beside the agent's slice: inside it, the probe could push a running agent over its limits.
            sandbox = Sandbox.start(evidence.plan, launch, "probe", layout.PARENT_SLICE, tier)
            try:
                evidence.add_results(sandbox.check_confinement(launch))
                if sandbox.process.has_own_root(launch):
                    view.attach(sandbox.pid, tier)
                try:
                    if await_gateway:
                        await_gateway()
                except SandboxError as error:
                    evidence.add("network.gateway", False, "attempted", str(error))
                    raise
                # With none of the policy's variables, which could make Python load a library that the agent wrote.
                release = partial(
                    sandbox.release,
                    [*probe_program(launch), "_acts"],
                    {SECRET_VARIABLE: secret},
                    "/",
                    machine=tier.machine(launch),
                )
                return converse(lambda questions, answers: release([questions, answers, answers]), acts, site)
            finally:
                sandbox.end()


@contextlib.contextmanager
def proving(plans: list[Plan]) -> Iterator[Prover]:
    with Canaries() as canaries:
        yield Prover(canaries, plans)
