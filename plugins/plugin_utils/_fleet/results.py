"""Short results, for people and for AWX.

AWX turns these into the next job's variables, which are templated. So of a host's text, only names pass.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._model.selection import parse_names
from .play import Result
from .records import AgentRecord, is_failure
from .report import FleetReport, counted


def only_names(values: Iterable[object]) -> list[str]:
    return [value for value in values if isinstance(value, str) and re.fullmatch(r"[\w.-]{1,64}", value, re.ASCII)]


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _status(result: Result) -> str:
    if result.get("unreachable"):
        return "unreachable"
    if result.get("failed"):
        return "failed"
    return "skipped" if result.get("skipped") else "ok"


def _agent_result(agent: Mapping[str, Any]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    if "passed" in agent:
        controls = _mapping(agent.get("controls"))
        result["passed"] = agent["passed"] is True
        result["broken"] = only_names(name for name in controls if controls[name] == "broken")
    if "halt" in agent:
        result["halted"] = bool(agent["halt"])
    if in_force := only_names([agent.get("in_force")]):
        result["in_force"] = in_force[0]
    return result


def host_result(result: Result) -> dict[str, Any]:
    agents = _mapping(result.get("agents"))
    return {
        "status": _status(result),
        "changed": bool(result.get("changed")),
        "agents": {name: _agent_result(_mapping(agents[name])) for name in only_names(agents)},
    }


def report_results(report: FleetReport) -> dict[str, Any]:
    def of_agent(agent: AgentRecord) -> dict[str, Any]:
        failed = only_names(control["id"] for control in agent["controls"] if is_failure(control))
        return {"status": agent["status"], "flags": list(agent["flags"]), "failed": failed}

    return {
        host["name"]: {
            "status": host["status"],
            "agents": {agent["name"]: of_agent(agent) for agent in host["agents"] if only_names([agent["name"]])},
        }
        for host in report["hosts"]
    }


def roll_call(results: Mapping[str, Result], only: object, verb: str) -> dict[str, Any]:
    """Sum up what a task did on all hosts. They have different agents, so a name need only be on one."""
    hosts = {host: host_result(result) for host, result in results.items()}
    done = [host["agents"] for host in hosts.values() if host["status"] == "ok" and host["agents"]]
    lines = [f"{verb.capitalize()}: {counted(sum(map(len, done)), 'agent')} on {counted(len(done), 'host')}."]
    for status, cause in (("unreachable", "unreachable"), ("failed", "the task failed")):
        if names := [name for name, host in hosts.items() if host["status"] == status]:
            lines.append(f"NOT {verb}, because {cause}: {', '.join(names)}")
    if mistake := unknown_names(only, known_agents(results)) or _nothing_to_prove(results):
        return {"failed": True, "error_code": "agent-unknown", "msg": "\n".join([*lines, mistake])}
    return {"summary": lines}


def known_agents(results: Mapping[str, Result]) -> set[str]:
    keys = ("agents", "deployed", "expected", "found")
    return {name for result in results.values() for key in keys for name in only_names(result.get(key) or ())}


def _nothing_to_prove(results: Mapping[str, Result]) -> str | None:
    """A verify that met neither an agent nor a policy has most likely been given the wrong inventory."""
    if all(result.get("deployed") == [] and result.get("expected") is None for result in results.values()):
        return "No host has an agent or a policy, so nothing was proved. Check the inventory, and --limit."
    return None


def unknown_names(only: object, known: set[str]) -> str | None:
    if unknown := [name for name in parse_names(only) or [] if name not in known]:
        names = ", ".join(unknown)
        return f"sandbox_only names {names}, which none of the hosts that answered has. Check the name, and --limit."
    return None
