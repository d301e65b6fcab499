"""Proves a plan on this host: attempts from inside, through the real launcher, and inspection from outside."""

from __future__ import annotations

import json
import os
import select
import subprocess
import time
from collections.abc import Iterable

from ..._engine.commands import run
from ..._engine.errors import SandboxError
from .. import layout
from ..launch import guard
from ..launch.sandbox import START_SECONDS, Sandbox, read_secrets
from ..launch.view import View
from ..manifest import HostManifest, Manifest, Plan, host_lock, write_record
from ..resources import Builder, Spec
from ..running import Census, live_facts, service_fault
from .canaries import Canaries
from .checks import SECRET_VARIABLE, Act, Check, canary_checks, policy_checks
from .evidence import Evidence, Report

NOBODY = 65534
MOST_OUTPUT = 1 << 22


class Prover:
    """One set of canaries, tried once from outside, serves any number of agents."""

    def __init__(self, canaries: Canaries) -> None:
        self._canaries = canaries
        self._checks = list(canary_checks(canaries))
        twins = [check.twin for check in self._checks if check.twin]
        self._outside = dict(zip(twins, _attempt_outside(twins)))

    def probe(self, evidence: Evidence) -> None:
        plan = evidence.plan
        secret = os.urandom(8).hex()
        checks = self._checks + list(policy_checks(plan, secret))
        evidence.add_facts(guard.host_facts(plan["launch"]))
        if plan["launch"]["limits"]:
            run("systemctl", "start", layout.slice_unit(plan["name"]), check=False)
            evidence.add_facts(guard.limit_facts(plan["launch"]))
        try:
            refusals = self._attempt_inside(evidence, [check.act for check in checks], secret)
        except (SandboxError, OSError) as error:
            evidence.add("process.launch", False, "attempted", str(error))
            return
        evidence.probed = True
        evidence.add("process.launch", True, "attempted", "start a command through the launcher: worked")
        for check, refusal in zip(checks, refusals):
            self._weigh(evidence, check, refusal)

    def _weigh(self, evidence: Evidence, check: Check, refusal: str | None) -> None:
        holds = (refusal is None) == check.must_work
        if holds and check.twin and self._outside[check.twin]:
            return  # The host refuses it to everybody.
        outcome = "worked" if refusal is None else f"{'refused' if holds else 'failed'} ({refusal})"
        paired = "; outside it works" if holds and check.twin else ""
        evidence.add(check.control, holds, "attempted" if check.twin or check.must_work else "inspected", f"{check.description}: {outcome}{paired}")

    def _attempt_inside(self, evidence: Evidence, acts: list[Act], secret: str) -> list[str | None]:
        """Unlike an agent, the probe is let into a faulty fence, to show what the fault allows."""
        plan, launch = evidence.plan, evidence.plan["launch"]
        with View(launch["view"] + self._canaries.view(), launch["id"]) as view:
            # Beside the agent's slice: inside it, the probe could push a running agent over its limits.
            sandbox = Sandbox.start(plan, "probe", layout.PARENT_SLICE)
            try:
                evidence.add_facts(sandbox.fence_facts(launch))
                if sandbox.process.has_empty_root():
                    view.attach(sandbox.pid)
                return _converse(sandbox, launch, acts, secret)
            finally:
                sandbox.end()


def _converse(sandbox: Sandbox, launch: guard.Launch, acts: list[Act], secret: str) -> list[str | None]:
    (questions, ask), (hear, answers) = os.pipe(), os.pipe()
    with open(hear, "rb", buffering=0) as replies:
        with open(ask, "wb") as asking:
            try:
                # Nothing of the policy's, which could make Python load a library that the agent wrote.
                variables = {SECRET_VARIABLE: secret}
                sandbox.release([*launch["stub"][:-1], "_acts"], variables, "/", [questions, answers, answers])
            finally:
                os.close(questions)
                os.close(answers)
            asking.write(json.dumps(acts).encode())
        text, deadline = b"", time.monotonic() + START_SECONDS
        while len(text) < MOST_OUTPUT and select.select([replies], [], [], max(0, deadline - time.monotonic()))[0]:
            if not (chunk := replies.read(1 << 16)):
                break
            text += chunk
    return _parse(text, len(acts))


def _attempt_outside(acts: list[Act]) -> list[str | None]:
    done = subprocess.run(
        [layout.PYTHON, "-IS", layout.PROGRAM, "_acts"], input=json.dumps(acts).encode(), stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT, user=NOBODY, group=NOBODY, extra_groups=[], cwd="/", env={}, check=False,
    )  # fmt: skip
    return _parse(done.stdout, len(acts))


def _parse(text: bytes, count: int) -> list[str | None]:
    try:
        refusals = json.loads(text.splitlines()[-1])
        if isinstance(refusals, list) and len(refusals) == count:
            return refusals
    except (ValueError, IndexError):
        pass
    raise SandboxError(f"the probe gave no result: {text.decode(errors='replace').strip()[-500:] or 'it was killed, or hung'}")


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
    inspect_resources(evidence, plan["activate"])
    try:
        read_secrets(plan)
    except SandboxError as error:
        evidence.add("secrets.private", False, "inspected", str(error))
    service = census.service(manifest.name)
    for activity in (service, *census.runs(manifest.name)):
        facts = live_facts(activity, manifest)
        evidence.add_facts((fact for fact in facts if not fact.holds), about=f"in the running {activity.unit}, ")
        if facts and activity is service:
            intact = all(fact.holds for fact in facts)
            evidence.add("service.fence", intact, "inspected", f"the running service is {'inside' if intact else 'NOT inside'} its whole fence")
    if plan["service"] and (fault := service_fault(plan, service)):
        evidence.add("service.fence", False, "inspected", fault)
    report = evidence.report()
    write_record(manifest.proof_path, report)
    return report


def verify(names: list[str]) -> list[Report]:
    with host_lock(), Canaries() as canaries:
        manifests = [Manifest.of_deployed(name) for name in names]
        prover, shared = Prover(canaries), HostManifest().resources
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
