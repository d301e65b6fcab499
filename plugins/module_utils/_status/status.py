"""The state of agents, as root sees it or as one person does."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .._model import layout
from .._model.evidence import Evidence, Report, age, failures
from .._state.access import manifest_for
from .._state.instances import PROBE, Instance, instances_of
from .._state.manifest import Manifest, read_halt
from .._state.service_record import service_refusal
from .._state.state_file import Damaged, read_if_sound
from .inspector import Inspector, ProcessSnapshot
from .service_health import judge_service

if TYPE_CHECKING:
    from .._model.person import Person


def describe(inspector: Inspector, names: list[str], viewer: Person | None = None) -> list[dict[str, Any]]:
    """An agent whose records are damaged has only its name and an `error`, and hides no other."""
    found: dict[str, dict[str, Any]] = {}
    manifests = []
    for name in names:
        with _noting_damage(name, found):
            manifests.append(manifest_for(name, viewer))
    process_snapshot = inspector.process_snapshot([manifest.name for manifest in manifests])
    for manifest in manifests:
        with _noting_damage(manifest.name, found):
            agent = _agent(inspector, manifest, process_snapshot)
            found[manifest.name] = _as_seen_by(inspector, viewer, agent, process_snapshot) if viewer else agent
    return [found[name] for name in names]


@contextlib.contextmanager
def _noting_damage(name: str, found: dict[str, dict[str, Any]]) -> Iterator[None]:
    try:
        yield
    except Damaged as error:
        found[name] = {"agent": name, "error": str(error), "error_code": error.code}


def _agent(inspector: Inspector, manifest: Manifest, process_snapshot: ProcessSnapshot) -> dict[str, Any]:
    name, plan, service = manifest.name, manifest.current, process_snapshot.service(manifest.name)
    has_service = bool(plan and plan["service"])
    halt, proof = read_halt(name), _last_proof(inspector, manifest, process_snapshot)
    return {
        "agent": name,
        "account": inspector.account_name(name),
        "uid": manifest.account_id,
        "state": "halted" if halt else "unproved" if not plan else service.state if has_service else "ready",
        "halt": halt,
        "refused": service_refusal(name) if has_service and not halt else None,
        "restarts": service.restarts,
        "runs": len(process_snapshot.runs(name)),
        "gateway": "running" if inspector.gateway_is_running(name) else "idle",
        "learning": bool(plan and plan["network"]["learn_until"] > time.time()),
        "generation": plan and plan["generation"],
        "policy": plan and plan["policy"],
        "home": os.path.normpath(f"{layout.instance_folder(name)}/home"),
        "data": os.path.normpath(f"{layout.instance_folder(name)}/data"),
        "people": [
            _person(inspector, instance, process_snapshot)
            for instance in instances_of(name)
            if instance.person != PROBE
        ],
        "proof": proof,
        "proof_age": proof and age(proof, time.time()),
    }


def _last_proof(inspector: Inspector, manifest: Manifest, process_snapshot: ProcessSnapshot) -> Report | None:
    """Return the stored proof, with service.running as it is now, since a service can begin to fail at any time."""
    plan, proof = manifest.current, read_if_sound(manifest.proof_path)
    # A deploy that was cut short leaves the proof of the plan before.
    if not proof or (proof["passed"] and proof["generation"] != (plan and plan["generation"])):
        return None
    if not plan or not plan["service"]:
        return proof
    evidence = Evidence({**plan, "controls": []})
    evidence.probed = True
    judge_service(inspector, evidence, process_snapshot.service(manifest.name), manifest.is_halted)
    controls = list({control["id"]: control for control in proof["controls"] + evidence.report()["controls"]}.values())
    return {**proof, "controls": controls, "passed": not failures(controls)}


def _person(inspector: Inspector, instance: Instance, process_snapshot: ProcessSnapshot) -> dict[str, Any]:
    records = [run.record() for run in process_snapshot.runs(instance.agent) if run.instance == instance.name]
    return {
        "person": instance.person,
        "account": instance.number and layout.instance_account(instance.number),
        "uid": instance.number,
        "runs": len(records),
        "directories": sorted(record["launch"]["directory"] for record in records if record),
        "gateway": "running" if inspector.gateway_is_running(instance.name) else "idle",
        "home": os.path.normpath(f"{instance.folder}/home"),
        "data": os.path.normpath(f"{instance.folder}/data"),
        "untold": instance.untold(),
    }


def _as_seen_by(
    inspector: Inspector, viewer: Person, agent: dict[str, Any], process_snapshot: ProcessSnapshot
) -> dict[str, Any]:
    """Their own instance in place of the service's, and no evidence, which can name other people's runs."""
    own, proof = (
        _person(inspector, Instance.of(agent["agent"], viewer.name, viewer.uid), process_snapshot),
        agent["proof"],
    )
    verdicts = proof and {**proof, "controls": [{**found, "evidence": []} for found in proof["controls"]]}
    return {
        **agent,
        **{key: own[key] for key in ("account", "uid", "runs", "gateway", "home", "data")},
        "people": [own],
        "proof": verdicts,
    }
