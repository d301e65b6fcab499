"""Has the installed agent-sandbox prove and describe agents for the modules, since it is what launches them."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, cast

from .._model.errors import SandboxError
from .._model.evidence import explain, module_result
from .._model.host import HOST, SYSTEM
from .._model.results import Report
from .._model.selection import parse_names, select
from .._state.manifest import agent_names, read_host_halt
from .._system.commands import error_output, run
from .audit_summary import recent_activity

MOST_DENIALS = 50

Ask = Callable[..., dict[str, Any]]


def _ask(command: str, *words: str) -> dict[str, Any]:
    done = run(HOST.program, command, "--json", *words, check=False)
    try:
        answer: dict[str, Any] = json.loads(done.stdout)
    except ValueError:
        raise SandboxError(f"agent-sandbox {command} failed: {error_output(done)}") from None
    if "error" in answer:
        raise SandboxError(answer["error"], answer["error_code"])
    return answer


def _ask_about(ask: Ask, command: str, names: list[str]) -> dict[str, dict[str, Any]]:
    """Ask about all agents in one call. If a damaged one fails that call, ask about each by itself."""
    try:
        return {entry["agent"]: entry for entry in ask(command, *names)["agents"]} if names else {}
    except SandboxError as error:
        if len(names) == 1:
            return {names[0]: {"agent": names[0], "error": str(error), "error_code": error.code}}
        return {name: _ask_about(ask, command, [name])[name] for name in names}


def prove_agents(only: object, ask: Ask = _ask) -> dict[str, Any]:
    deployed = agent_names()
    names, notices = select(only, deployed)
    if not names and not notices:
        notices = ["This host has no agents, so nothing was proved."]
    answers = _ask_about(ask, "verify", names).values()
    reports = [cast(Report, answer) for answer in answers if "error" not in answer]
    result = {**module_result(reports), "deployed": deployed, "notices": notices}
    failed = [
        f"{answer['agent']}: Nothing could be proved: {answer['error']}" for answer in answers if "error" in answer
    ]
    failed += [f"{report['agent']}: {explain(report['controls'])}" for report in reports if not report["passed"]]
    if failed:
        result.update(failed=True, error_code="proof-failed", msg="\n".join(failed))
    return result


def describe_agents(
    only: object, prove: bool, denials: bool, usage: bool, ask: Ask = _ask, bare: bool = False, activity: bool = False
) -> dict[str, Any]:
    names = select(only, agent_names())[0]
    proofs = _ask_about(ask, "verify", names) if prove else {}
    agents = _ask_about(ask, "status", names)
    for name, proof in proofs.items():
        agents[name].update(proof if "error" in proof else {"proof": proof, "proof_age": 0})
    for name, agent in agents.items():
        if denials and "error" not in agent:
            try:
                agent["denials"] = ask("denials", name)["hosts"][:MOST_DENIALS]
            except SandboxError as error:
                agent.update(error=str(error), error_code=error.code)
    for name, used in _ask_about(ask, "usage", names if usage else []).items():
        # An agent's status does not depend on its counts, and a host that 0.2.0 set up has none.
        agents[name]["usage"] = None if "error" in used else {key: used[key] for key in ("used", "budgets", "faults")}
    result: dict[str, Any] = {"platform": SYSTEM, "agents": agents, "host_halt": read_host_halt()}
    if activity:
        result["activity"] = recent_activity(parse_names(only))
    if bare and SYSTEM == "Linux":
        # This needs no installed program, so it also serves a host to which nothing was deployed.
        from .._platform.linux.bare.search import find_bare_agents

        result["bare"] = find_bare_agents()
    return result
