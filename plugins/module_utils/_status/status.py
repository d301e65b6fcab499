"""Describes the state of agents, as root sees it or as one person may."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._model import layout
from .._model.evidence import Evidence, age, failures
from .._model.reports import AgentStatus, PersonStatus
from .._model.results import Report
from .._state.access import manifest_for
from .._state.instances import ACCOUNT_HOLDERS, PROBE, Instance, instances_of
from .._state.manifest import Manifest, read_halt
from .._state.service_record import service_refusal
from .._state.state_file import DamagedRecord
from .approvals import visible_approvals
from .inspector import Inspector, ProcessSnapshot
from .jobs import job_status
from .service_health import check_service

if TYPE_CHECKING:
    from .._model.person import Person


def describe(inspector: Inspector, names: list[str], viewer: Person | None = None) -> list[AgentStatus]:
    """Describe each agent. One whose records are damaged gets an `error`, and does not hide the others."""
    found: dict[str, AgentStatus] = {}

    @contextlib.contextmanager
    def reporting_damage(name: str) -> Iterator[None]:
        try:
            yield
        except DamagedRecord as error:
            found[name] = {"agent": name, "error": str(error), "error_code": error.code}

    manifests = []
    for name in names:
        with reporting_damage(name):
            manifests.append(manifest_for(name, viewer))
    snapshot = inspector.process_snapshot([manifest.name for manifest in manifests])
    for manifest in manifests:
        with reporting_damage(manifest.name):
            agent = _agent(inspector, manifest, snapshot)
            agent["approvals"] = visible_approvals(manifest.name, viewer)
            found[manifest.name] = _as_seen_by(inspector, viewer, agent, snapshot) if viewer else agent
    return [found[name] for name in names]


def _agent(inspector: Inspector, manifest: Manifest, snapshot: ProcessSnapshot) -> AgentStatus:
    name, plan, service = manifest.name, manifest.current, snapshot.service(manifest.name)
    halt, proof = read_halt(name), _last_proof(inspector, manifest, snapshot)
    state, refusal = "ready", None
    if halt:
        state = "halted"
    elif not plan:
        state = "unproved"
    elif plan["service"]:
        state, refusal = service.state, service_refusal(name)
    certificates = plan.get("certificates", []) if plan else []
    people = [instance for instance in instances_of(name) if instance.person not in (PROBE, *ACCOUNT_HOLDERS)]
    return {
        "agent": name,
        "account": inspector.account_name(name),
        "uid": manifest.account_id,
        "state": state,
        "halt": halt,
        "refused": refusal,
        "restarts": service.restarts,
        "runs": len(snapshot.runs(name)),
        "job": job_status(inspector, manifest),
        "gateway": "running" if inspector.gateway_is_running(name) else "idle",
        "learning": bool(plan and plan["network"]["learn_until"] > time.time()),
        "certificates": {each["host"]: each["expires"] for each in certificates if each["role"] == "served"},
        "generation": plan["generation"] if plan else None,
        "policy": plan["policy"] if plan else None,
        "home": os.path.normpath(f"{layout.instance_folder(name)}/home"),
        "data": os.path.normpath(f"{layout.instance_folder(name)}/data"),
        "people": [_person(inspector, instance, snapshot) for instance in people],
        "proof": proof,
        "proof_age": age(proof, time.time()) if proof else None,
    }


def _last_proof(inspector: Inspector, manifest: Manifest, snapshot: ProcessSnapshot) -> Report | None:
    """Return the stored proof, with service.running as it is now, since a service can begin to fail at any time."""
    plan, proof = manifest.current, manifest.read_proof()
    # An interrupted deploy leaves the proof of the previous plan.
    if not proof or (proof["passed"] and (not plan or proof["generation"] != plan["generation"])):
        return None
    if not plan or not plan["service"]:
        return proof
    evidence = Evidence({**plan, "controls": []})
    evidence.probed = True
    check_service(inspector, evidence, snapshot.service(manifest.name), manifest.is_halted)
    controls = list({control["id"]: control for control in proof["controls"] + evidence.report()["controls"]}.values())
    return {**proof, "controls": controls, "passed": not failures(controls)}


def _person(inspector: Inspector, instance: Instance, snapshot: ProcessSnapshot) -> PersonStatus:
    records = [run.record() for run in snapshot.runs(instance.agent) if run.instance == instance.name]
    return {
        "person": instance.person,
        "account": layout.instance_account(instance.number) if instance.number else None,
        "uid": instance.number,
        "runs": len(records),
        "directories": sorted(record["launch"]["directory"] for record in records if record),
        "gateway": "running" if inspector.gateway_is_running(instance.name) else "idle",
        "home": os.path.normpath(f"{instance.folder}/home"),
        "data": os.path.normpath(f"{instance.folder}/data"),
        "untold": instance.pending_notes(),
    }


def _as_seen_by(inspector: Inspector, viewer: Person, agent: AgentStatus, snapshot: ProcessSnapshot) -> AgentStatus:
    """Show the person's own instance in place of the service's, and no evidence, which can name others' runs."""
    own = _person(inspector, Instance.of(agent["agent"], viewer.name, viewer.uid), snapshot)
    if proof := agent["proof"]:
        proof["controls"] = [{**control, "evidence": []} for control in proof["controls"]]
    agent.update({"account": own["account"], "uid": own["uid"], "home": own["home"], "data": own["data"]})
    agent.update({"runs": own["runs"], "gateway": own["gateway"], "people": [own]})
    return agent
