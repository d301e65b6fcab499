"""Decides who may see and start an agent."""

from __future__ import annotations

from .._model.errors import SandboxError
from .._model.person import Person
from .._model.plan import Plan
from .manifest import Manifest, agent_names
from .state_file import DamagedRecord


def names_for(viewer: Person | None) -> list[str]:
    return [name for name in agent_names() if not viewer or _may_use(viewer, name)]


def _may_use(person: Person, name: str) -> bool:
    try:
        return person.is_listed(Manifest(name).users)
    except DamagedRecord:
        return False


def manifest_for(name: str, viewer: Person | None) -> Manifest:
    manifest = Manifest.of_deployed(name)
    if viewer and not viewer.is_listed(manifest.users):
        raise SandboxError(
            f"{viewer.name} may not use {name}. An administrator can add you, or a group of yours, to its key users.",
            "not-authorised",
        )
    return manifest


def plan_for_run(agent: str, verb: str, words: list[str], caller: Person | None) -> Plan:
    plan = manifest_for(agent, caller).startable_plan()
    if verb == "job" and (caller or not plan["policy"].get("schedule")):
        raise SandboxError(f"Only a schedule starts a job. Use: agent-sandbox run {agent}", "not-authorised")
    if verb == "run" and not plan["launch"]["command"]:
        raise SandboxError(
            f"The policy of {agent} has no command. Add one, or use: agent-sandbox exec {agent} -- COMMAND",
            "no-command",
        )
    if verb in ("exec", "forward") and not words:
        raise SandboxError("exec needs a command.", "usage")
    return plan
