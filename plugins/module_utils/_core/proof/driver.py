"""The part of a proof that is the same on every platform: what is inspected around the probe, and the verdict."""

from __future__ import annotations

from collections.abc import Iterable

from ..._model.errors import SandboxError
from ..._model.evidence import Evidence, Report
from ..._model.plan import Plan
from ..._model.resources import ResourceSpec
from ..._state.instances import people_resources, state_files_of
from ..._state.manifest import HostManifest, Manifest, host_lock
from ..._state.secrets import private_variables, read_stored
from ..._state.service_record import service_error
from ..._state.state_file import Damaged, write_record
from ..._status.inspector import Activity, ProcessSnapshot
from ..._status.service_health import judge_service
from ..platform import Platform, Prover


class Inspection:
    """One look at some resources. What all agents share is looked at once, and counts in the proof of each."""

    def __init__(self, platform: Platform, specs: Iterable[ResourceSpec]) -> None:
        builder = platform.new_builder()
        resources = [(spec["control"], builder.build(spec)) for spec in specs if "control" in spec]
        self._found = [(control, resource.key, resource.drift()) for control, resource in resources]

    def add_to(self, evidence: Evidence) -> None:
        for control, key, drift in self._found:
            evidence.add(control, not drift, "inspected", drift or f"{key} is as deployed")


def conclude(
    platform: Platform,
    evidence: Evidence,
    manifest: Manifest,
    process_snapshot: ProcessSnapshot,
    crashed: Activity | None = None,
) -> Report:
    """Add what only the plan in force can show, and store the report.

    `crashed` is the service as a deploy saw it fail. It may have been started again since.
    """
    plan: Plan = evidence.plan
    Inspection(platform, plan["activate"] + people_resources(manifest.name)).add_to(evidence)
    for drift in filter(None, (state_file.drift() for state_file in state_files_of(manifest))):
        evidence.add("process.launch", False, "inspected", drift)
    if plan.get("people"):
        platform.try_as_unauthorised_user(evidence)
    try:
        private_variables(plan)
    except SandboxError as error:
        evidence.add("secrets.private", False, "inspected", str(error))
    fault = platform.network_error(manifest.name, plan)
    evidence.add(
        "network.gateway",
        not fault,
        "inspected",
        fault or "its rules are in place, and no gateway runs on another policy",
    )
    stored = read_stored(manifest.name, "keys")
    for terms in plan["network"]["credentials"].values():
        if terms["key"] not in stored:
            evidence.add(
                "credentials.brokered", False, "inspected", f"the key of {terms['variable']} is missing from this host"
            )
    service = process_snapshot.service(manifest.name)
    for activity in (service, *process_snapshot.runs(manifest.name)):
        facts = platform.check_live_confinement(activity, manifest)
        evidence.add_results((fact for fact in facts if not fact.holds), about=f"in the running {activity.unit}, ")
        if facts and activity is service:
            intact = all(fact.holds for fact in facts)
            evidence.add(
                "service.fence",
                intact,
                "inspected",
                f"the running service is {'inside' if intact else 'NOT inside'} its whole fence",
            )
    if manifest.is_halted:
        is_quiet = not platform.has_processes(manifest.name)
        evidence.add(
            "process.launch",
            is_quiet,
            "inspected",
            f"it is stopped, and {'nothing' if is_quiet else 'something'} of it runs",
        )
    elif plan["service"] and (fault := service_error(plan, service.state)):
        evidence.add("service.fence", False, "inspected", fault)
    if plan["service"]:
        judge_service(platform, evidence, crashed or service, manifest.is_halted)
    report = evidence.report()
    write_record(manifest.proof_path, report)
    return report


def verify(platform: Platform, names: list[str]) -> list[Report]:
    with host_lock():
        manifests, damage = [], []
        for name in names:
            try:
                manifests.append(Manifest.of_deployed(name))
            except Damaged as error:
                damage.append(error)
        with platform.proving([manifest.current for manifest in manifests if manifest.current]) as prover:
            shared = Inspection(platform, HostManifest().resources)
            probed = [(manifest, _probe(platform, manifest, prover, shared)) for manifest in manifests]
        # After the probes, which can take long enough for a service to change its state.
        process_snapshot = platform.process_snapshot(names)
        reports = [
            conclude(platform, evidence, manifest, process_snapshot) if manifest.current else evidence.report()
            for manifest, evidence in probed
        ]
    # Only now, so that the others' stored proofs are fresh.
    if damage:
        raise damage[0]
    return reports


def _probe(platform: Platform, manifest: Manifest, prover: Prover, shared: Inspection) -> Evidence:
    try:
        evidence = Evidence(manifest.proved_plan())
    except SandboxError as error:
        evidence = Evidence(manifest.plans[-1])
        evidence.add("process.launch", False, "inspected", str(error))
        return evidence
    shared.add_to(evidence)
    Inspection(platform, evidence.plan["prepare"]).add_to(evidence)
    prover.probe(evidence)
    evidence.add_results(platform.revoke_leftover_access(manifest))
    return evidence
