"""Proves plans, in the same way on every platform.

1. proving() makes the canaries, and removes them at the end.
2. Prover.prove() compares the plan's resources with the host. Then, for each round that the platform lists, it
   attempts the checks outside the sandbox and inside it, through the real launcher, and judges each.
3. conclude() adds what shows only once the plan is in force, and stores the report.
"""

from __future__ import annotations

import contextlib
import socket
import time
from collections.abc import Iterable, Iterator

from ..._model.errors import SandboxError
from ..._model.evidence import Evidence, failures
from ..._model.network.port_block import LOCAL
from ..._model.plan import Plan
from ..._model.resources import ResourceSpec
from ..._model.results import CheckResult, Report
from ..._state.audit import record_events
from ..._state.instances import people_resources, state_files_of
from ..._state.manifest import HostManifest, Manifest, host_lock
from ..._state.secrets import private_variables, read_stored
from ..._state.service_record import service_error
from ..._state.state_file import DamagedRecord, write_record
from ..._status.inspector import Activity, ProcessSnapshot
from ..._status.service_health import check_service
from .. import audit_check
from ..administrator import administrator
from ..certificates import check_certificates
from ..platform import Platform
from .canary_site import Site, listen_on
from .check import Action, Prober, Refusal, Round
from .made_up_stores import made_up_stores
from .personal_key import PersonalKeyProof


class Prover:
    """What is the same for every agent is looked at once, and counts in the proof of each."""

    def __init__(self, platform: Platform, prober: Prober, site: Site, shared: list[ResourceSpec]) -> None:
        self._platform, self._prober, self._site = platform, prober, site
        self._shared = [*_inspect(platform, shared), audit_check.check_private()]
        self._outside: dict[Action, Refusal] = {}

    def prove(self, evidence: Evidence) -> None:
        evidence.add_results(check_certificates(evidence.plan, time.time()))
        evidence.add_results(self._shared + _inspect(self._platform, evidence.plan["prepare"]))
        has_started = False
        try:
            keys = PersonalKeyProof(evidence, self._site, self._prober)
            stores = made_up_stores(self._platform, self._prober, evidence.plan, self._site)
            with stores, contextlib.closing(self._prober.rounds(evidence)) as rounds:
                for each in rounds:
                    self._attempt(evidence, keys.with_checks(each))
                    keys.end_round(each)
                    has_started = True
                keys.conclude()
        except (SandboxError, OSError) as error:
            evidence.add("process.launch", False, "attempted", f"the probe did not finish: {error}")
            return
        if has_started:
            evidence.probed = True
            evidence.add("process.launch", True, "attempted", "the launcher can start a command")

    def _attempt(self, evidence: Evidence, round_: Round) -> None:
        wanted = [check.outside for check in round_.checks if check.outside] + self._prober.early_outside_actions()
        if new := [action for action in dict.fromkeys(wanted) if action not in self._outside]:
            self._outside.update(zip(new, self._prober.attempt_outside(new)))
        refusals = round_.attempt([*(check.action for check in round_.checks), *round_.other_actions])
        for check, refusal in zip(round_.checks, refusals):
            check.judge(evidence, refusal, self._outside[check.outside] if check.outside else None)


@contextlib.contextmanager
def proving(platform: Platform, plans: list[Plan], shared: list[ResourceSpec]) -> Iterator[Prover]:
    """The caller holds the host's lock. `shared` are the resources that all agents need."""
    with contextlib.ExitStack() as cleanup:
        site = Site([listen_on(cleanup, socket.AF_INET, (LOCAL, 0)) for _port in range(2)])
        yield Prover(platform, platform.make_prober(plans, site, cleanup), site, shared)


def _inspect(platform: Platform, specs: Iterable[ResourceSpec]) -> list[CheckResult]:
    builder, results = platform.new_builder(), []
    for spec in specs:
        if "control" in spec:
            resource = builder.build(spec)
            results.append(_unless(resource.fault(), spec["control"], f"{resource.key} is as deployed"))
    return results


def _unless(problem: str | None, control: str, claim: str) -> CheckResult:
    return CheckResult(control, not problem, claim, problem or "")


def conclude(
    platform: Platform,
    evidence: Evidence,
    manifest: Manifest,
    running: ProcessSnapshot,
    crashed: Activity | None = None,
) -> Report:
    """Add what only the plan in force can show, and store the report.

    `crashed` is the service as a deploy saw it fail. It may have been started again since.
    """
    plan = evidence.plan
    evidence.add_results(_inspect(platform, plan["activate"] + people_resources(manifest.name)))
    if plan.get("people"):
        platform.try_as_unauthorised_user(evidence)
    for control, problem in _stored_data_problems(plan, manifest):
        evidence.add(control, False, "inspected", problem)
    claim = "its network rules are in place, and no gateway runs on another policy"
    evidence.add_results([_unless(platform.network_error(manifest.name, plan), "network.gateway", claim)])
    _inspect_processes(platform, evidence, manifest, running)
    if plan["service"]:
        check_service(platform, evidence, crashed or running.service(manifest.name), manifest.is_halted)
    report = evidence.report()
    write_record(manifest.proof_path, report)
    return report


def _stored_data_problems(plan: Plan, manifest: Manifest) -> Iterator[tuple[str, str]]:
    for state_file in state_files_of(manifest):
        if drift := state_file.drift():
            yield "process.launch", drift
    try:
        private_variables(plan)
    except SandboxError as error:
        yield "secrets.private", str(error)
    stored = read_stored(manifest.name, "keys")
    for credential in plan["network"]["credentials"].values():
        personal = plan["network"].get("personal_keys", {}).get(credential["variable"])
        if credential["key"] not in stored and (not personal or personal["has_fallback"]):
            yield "credentials.brokered", f"the key of {credential['variable']} is missing from this host"


def _inspect_processes(platform: Platform, evidence: Evidence, manifest: Manifest, running: ProcessSnapshot) -> None:
    service = running.service(manifest.name)
    for activity in (service, *running.runs(manifest.name)):
        results = platform.check_live_confinement(activity, manifest)
        failed = [result for result in results if not result.holds]
        evidence.add_results(failed, about=f"in the running {activity.unit}, ")
        if results and activity is service:
            text = f"the running service is {'not fully' if failed else 'fully'} confined"
            evidence.add("service.fence", not failed, "inspected", text)
    if manifest.is_halted:
        runs = platform.has_processes(manifest.name)
        text = f"it is stopped, {'but something' if runs else 'and nothing'} of it runs"
        evidence.add("process.launch", not runs, "inspected", text)
    elif evidence.plan["service"] and (problem := service_error(evidence.plan, service.state)):
        evidence.add("service.fence", False, "inspected", problem)


def verify(platform: Platform, names: list[str]) -> list[Report]:
    """Prove the plans in force again."""
    with host_lock():
        manifests, damage = [], []
        for name in names:
            try:
                manifests.append(Manifest.of_deployed(name))
            except DamagedRecord as error:
                damage.append(error)
        plans = [manifest.current for manifest in manifests if manifest.current]
        with proving(platform, plans, HostManifest().resources) as prover:
            probed = [(manifest, _prove_again(platform, manifest, prover)) for manifest in manifests]
        # Not at a deploy, which must still be able to take something away on a host whose trail was edited.
        chains = audit_check.check_chains()
        for _manifest, evidence in probed:
            evidence.add_results(chains)
        # After the probes, which can take long enough for a service to change its state.
        running = platform.process_snapshot(names)
        reports = [
            conclude(platform, evidence, manifest, running) if manifest.current else evidence.report()
            for manifest, evidence in probed
        ]
    record_events("proof", {report["agent"]: _for_audit(report) for report in reports})
    # Only now, so that the other agents' stored proofs are fresh.
    if damage:
        raise damage[0]
    return reports


def _for_audit(report: Report) -> dict[str, object]:
    failed = [control["id"] for control in failures(report["controls"])]
    return {"by": administrator(), "generation": report["generation"], "passed": report["passed"], "failed": failed}


def _prove_again(platform: Platform, manifest: Manifest, prover: Prover) -> Evidence:
    try:
        evidence = Evidence(manifest.proved_plan())
    except SandboxError as error:
        evidence = Evidence(manifest.plans[-1])
        evidence.add("process.launch", False, "inspected", f"it cannot be started: {error}")
        return evidence
    prover.prove(evidence)
    evidence.add_results(platform.revoke_leftover_access(manifest))
    return evidence
