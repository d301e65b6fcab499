"""The state of agents, as root sees it or as one person does."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .._engine.errors import SandboxError
from . import layout
from .ledger import Damaged, read_if_sound
from .manifest import Manifest, Plan, agent_names, read_halt
from .mechanism import Census
from .people.records import PROBE, Instance, instances_of
from .platforms import mechanism
from .proof.evidence import Evidence, Report, age, failures
from .proof.service import judge_service

if TYPE_CHECKING:
    from .people.person import Person


def names_for(viewer: Person | None) -> list[str]:
    return [name for name in agent_names() if not viewer or _may_use(viewer, name)]


def _may_use(person: Person, name: str) -> bool:
    try:
        return mechanism().is_listed(person, Manifest(name).users)
    except Damaged:
        return False


def manifest_for(name: str, viewer: Person | None) -> Manifest:
    manifest = Manifest.of_deployed(name)
    if viewer and not mechanism().is_listed(viewer, manifest.users):
        raise SandboxError(f"{viewer.name} may not use {name}. An administrator can add you, or a group of yours, to its key users.")
    return manifest


def plan_for_run(agent: str, verb: str, words: list[str], caller: Person | None) -> Plan:
    plan = manifest_for(agent, caller).startable_plan()
    if verb == "run" and not plan["launch"]["command"]:
        raise SandboxError(f"The policy of {agent} has no command. Add one, or use: agent-sandbox exec {agent} -- COMMAND")
    if verb == "exec" and not words:
        raise SandboxError("exec needs a command.")
    return plan


def describe(names: list[str], viewer: Person | None = None) -> list[dict[str, Any]]:
    """An agent whose records are damaged has only its name and an `error`, and hides no other."""
    found: dict[str, dict[str, Any]] = {}
    manifests = []
    for name in names:
        with _noting_damage(name, found):
            manifests.append(manifest_for(name, viewer))
    census = mechanism().census([manifest.name for manifest in manifests])
    for manifest in manifests:
        with _noting_damage(manifest.name, found):
            agent = _agent(manifest, census)
            found[manifest.name] = _as_seen_by(viewer, agent, census) if viewer else agent
    return [found[name] for name in names]


@contextlib.contextmanager
def _noting_damage(name: str, found: dict[str, dict[str, Any]]) -> Iterator[None]:
    try:
        yield
    except Damaged as error:
        found[name] = {"agent": name, "error": str(error)}


def _agent(manifest: Manifest, census: Census) -> dict[str, Any]:
    name, plan, service = manifest.name, manifest.current, census.service(manifest.name)
    has_service = bool(plan and plan["service"])
    halt, proof = read_halt(name), _last_proof(manifest, census)
    return {
        "agent": name,
        "account": mechanism().account_name(name),
        "uid": manifest.account_id,
        "state": "halted" if halt else "unproved" if not plan else service.state if has_service else "ready",
        "halt": halt,
        "refused": mechanism().service_refusal(name) if has_service and not halt else None,
        "restarts": service.restarts,
        "runs": len(census.runs(name)),
        "gateway": "running" if mechanism().gateway_is_running(name) else "idle",
        "learning": bool(plan and plan["network"]["learn_until"] > time.time()),
        "generation": plan and plan["generation"],
        "policy": plan and plan["policy"],
        "home": os.path.normpath(f"{layout.instance_folder(name)}/home"),
        "data": os.path.normpath(f"{layout.instance_folder(name)}/data"),
        "people": [_person(instance, census) for instance in instances_of(name) if instance.person != PROBE],
        "proof": proof,
        "proof_age": proof and age(proof, time.time()),
    }


def _last_proof(manifest: Manifest, census: Census) -> Report | None:
    """Return the stored proof, with service.running as it is now, since a service can begin to fail at any time."""
    plan, proof = manifest.current, read_if_sound(manifest.proof_path)
    # A deploy that was cut short leaves the proof of the plan before.
    if not proof or (proof["passed"] and proof["generation"] != (plan and plan["generation"])):
        return None
    if not plan or not plan["service"]:
        return proof
    evidence = Evidence({**plan, "controls": []})
    evidence.probed = True
    judge_service(evidence, census.service(manifest.name), manifest.is_halted)
    controls = list({control["id"]: control for control in proof["controls"] + evidence.report()["controls"]}.values())
    return {**proof, "controls": controls, "passed": not failures(controls)}


def _person(instance: Instance, census: Census) -> dict[str, Any]:
    records = [run.record() for run in census.runs(instance.agent) if run.instance == instance.name]
    return {
        "person": instance.person,
        "account": instance.number and layout.instance_account(instance.number),
        "uid": instance.number,
        "runs": len(records),
        "directories": sorted(record["launch"]["directory"] for record in records if record),
        "gateway": "running" if mechanism().gateway_is_running(instance.name) else "idle",
        "home": os.path.normpath(f"{instance.folder}/home"),
        "data": os.path.normpath(f"{instance.folder}/data"),
        "untold": instance.untold(),
    }


def _as_seen_by(viewer: Person, agent: dict[str, Any], census: Census) -> dict[str, Any]:
    """Their own instance in place of the service's, and no evidence, which can name other people's runs."""
    own, proof = _person(Instance.of(agent["agent"], viewer.name, viewer.uid), census), agent["proof"]
    verdicts = proof and {**proof, "controls": [{**found, "evidence": []} for found in proof["controls"]]}
    return {**agent, **{key: own[key] for key in ("account", "uid", "runs", "gateway", "home", "data")}, "people": [own], "proof": verdicts}
