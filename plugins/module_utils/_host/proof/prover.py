"""Proves a plan on this host: attempts from inside, through the real launcher, and inspection from outside."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable

from ..._engine.commands import run
from ..._engine.errors import SandboxError
from .. import layout
from ..launch import guard
from ..launch.guard import Launch
from ..launch.sandbox import Sandbox
from ..launch.view import View
from ..manifest import HostManifest, Manifest, Plan, host_lock, write_record
from ..network import control
from ..people.records import ledgers_of, people_resources
from ..resources import Builder, Spec
from ..running import Census, has_processes, live_facts, service_fault
from ..secrets import private_variables, read_stored
from .attempts import attempt_inside, attempt_outside
from .canaries import Canaries
from .checks import SECRET_VARIABLE, Act, Check, canary_checks, policy_checks
from .evidence import Evidence, Report
from .people import CanaryPerson, try_as_stranger


class Prover:
    """One set of canaries, tried once from outside, serves any number of agents."""

    def __init__(self, canaries: Canaries, plans: list[Plan]) -> None:
        self._canaries = canaries
        self._checks = list(canary_checks(canaries))
        with_people = [plan for plan in plans if plan.get("people")]
        self._person = person = CanaryPerson() if with_people else None
        every_check = self._checks + [check for plan in with_people if person for check in person.checks(plan)]
        twins = list({check.twin: None for check in every_check if check.twin})
        self._outside = dict(zip(twins, attempt_outside(twins, canaries.site)))
        # In one call, so that systemd starts them side by side. What fails here fails the probe, with its cause.
        units = [unit for plan in plans for unit in (layout.slice_unit(plan["name"]), layout.gateway_unit(plan["name"], "socket"))]
        run("systemctl", "start", "--", *units, check=False)

    def probe(self, evidence: Evidence) -> None:
        plan = evidence.plan
        secret = os.urandom(8).hex()
        checks = self._checks + list(policy_checks(plan, secret))
        evidence.add_facts(guard.host_facts(plan["launch"]))
        evidence.add_facts(guard.limit_facts(plan["launch"]))
        try:
            self._try(evidence, plan["launch"], checks, secret)
            if self._person and plan.get("people"):
                with self._person.lending(evidence) as launch:
                    run("systemctl", "start", "--", layout.gateway_unit(launch["instance"], "socket"), check=False)
                    self._try(evidence, launch, [*checks, *self._person.checks(plan)], secret, self._person.plantings(plan))
        except (SandboxError, OSError) as error:
            evidence.add("process.launch", False, "attempted", str(error))
            return
        evidence.probed = True
        evidence.add("process.launch", True, "attempted", "start a command through the launcher: worked")

    def _try(self, evidence: Evidence, launch: Launch, checks: list[Check], secret: str, more_acts: Iterable[Act] = ()) -> None:
        refusals = self._attempt_inside(evidence, launch, [*(check.act for check in checks), *more_acts], secret)
        for check, refusal in zip(checks, refusals):
            self._weigh(evidence, check, refusal)

    def _weigh(self, evidence: Evidence, check: Check, refusal: str | None) -> None:
        holds = (refusal is None) == check.must_work
        if holds and check.twin and self._outside[check.twin]:
            return  # The host refuses it to everybody.
        outcome = "worked" if refusal is None else f"{'refused' if holds else 'failed'} ({refusal})"
        paired = "; outside it works" if holds and check.twin else ""
        evidence.add(check.control, holds, check.method, f"{check.description}: {outcome}{paired}")

    def _attempt_inside(self, evidence: Evidence, launch: Launch, acts: list[Act], secret: str) -> list[str | None]:
        """Unlike an agent, the probe is let into a faulty fence, to show what the fault allows."""
        site, lender = self._canaries.site, self._person.person if self._person else None
        with View(launch["view"] + self._canaries.view(), launch["id"], lender) as view, contextlib.ExitStack() as stack:
            try:
                # First, so that the gateway starts while the sandbox does.
                await_gateway = stack.enter_context(control.showing_canaries(guard.instance_of(launch), site.gateway_settings()))
            except OSError as error:
                evidence.add("network.gateway", False, "attempted", f"the gateway's socket cannot be reached: {error.strerror}")
                await_gateway = None
            # Beside the agent's slice: inside it, the probe could push a running agent over its limits.
            sandbox = Sandbox.start(evidence.plan, launch, "probe", layout.PARENT_SLICE)
            try:
                evidence.add_facts(sandbox.fence_facts(launch))
                if sandbox.process.has_empty_root():
                    view.attach(sandbox.pid)
                try:
                    if await_gateway:
                        await_gateway()
                except SandboxError as error:
                    evidence.add("network.gateway", False, "attempted", str(error))
                    raise
                return attempt_inside(sandbox, launch["stub"][:-1], {SECRET_VARIABLE: secret}, acts, site)
            finally:
                sandbox.end()


def inspect_resources(evidence: Evidence, specs: Iterable[Spec]) -> None:
    builder = Builder()
    for spec in specs:
        if "control" in spec:
            resource = builder.build(spec)
            drift = resource.drift()
            evidence.add(spec["control"], not drift, "inspected", drift or f"{resource.key} is as deployed")


def conclude(evidence: Evidence, manifest: Manifest, census: Census) -> Report:
    """Adds what only the plan in force can show, and stores the report."""
    plan: Plan = evidence.plan
    inspect_resources(evidence, plan["activate"] + people_resources(manifest.name))
    for drift in filter(None, (ledger.drift() for ledger in ledgers_of(manifest))):
        evidence.add("process.launch", False, "inspected", drift)
    if plan.get("people"):
        try_as_stranger(evidence)
    try:
        private_variables(plan)
    except SandboxError as error:
        evidence.add("secrets.private", False, "inspected", str(error))
    fault = control.fault(manifest.name, plan)
    evidence.add("network.gateway", not fault, "inspected", fault or "its rules are in place, and no gateway runs on another policy")
    stored = read_stored(manifest.name, "keys")
    for terms in plan["network"]["credentials"].values():
        if terms["key"] not in stored:
            evidence.add("credentials.brokered", False, "inspected", f"the key of {terms['variable']} is missing from this host")
    service = census.service(manifest.name)
    for activity in (service, *census.runs(manifest.name)):
        facts = live_facts(activity, manifest)
        evidence.add_facts((fact for fact in facts if not fact.holds), about=f"in the running {activity.unit}, ")
        if facts and activity is service:
            intact = all(fact.holds for fact in facts)
            evidence.add("service.fence", intact, "inspected", f"the running service is {'inside' if intact else 'NOT inside'} its whole fence")
    if manifest.is_halted:
        is_quiet = not has_processes(manifest.name)
        evidence.add("process.launch", is_quiet, "inspected", f"it is stopped, and {'nothing' if is_quiet else 'something'} of it runs")
    elif plan["service"] and (fault := service_fault(plan, service)):
        evidence.add("service.fence", False, "inspected", fault)
    report = evidence.report()
    write_record(manifest.proof_path, report)
    return report


def verify(names: list[str]) -> list[Report]:
    with host_lock(), Canaries() as canaries:
        manifests = [Manifest.of_deployed(name) for name in names]
        prover, shared = Prover(canaries, [manifest.current for manifest in manifests if manifest.current]), HostManifest().resources
        census = Census(names)
        return [_verify_one(manifest, prover, shared, census) for manifest in manifests]


def _verify_one(manifest: Manifest, prover: Prover, shared: list[Spec], census: Census) -> Report:
    try:
        evidence = Evidence(manifest.proved_plan())
    except SandboxError as error:
        evidence = Evidence(manifest.plans[-1])
        evidence.add("process.launch", False, "inspected", str(error))
        return evidence.report()
    inspect_resources(evidence, shared + evidence.plan["prepare"])
    prover.probe(evidence)
    return conclude(evidence, manifest, census)
