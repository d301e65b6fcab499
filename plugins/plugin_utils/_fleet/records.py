"""Turns what one host returned into its record in the report. A host is not trusted to be well-formed, or to judge itself."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from typing import Any

from ...module_utils._model import evidence
from ...module_utils._model.printable import halt_text
from .play import Result

Record = dict[str, Any]

# The daily proof was missed twice.
STALE_SECONDS = 2 * 24 * 3600
CLOCK_SLACK_SECONDS = 3600
LONGEST_TEXT = 2000
# Every name, or every address, on any one port.
ANY_HOST = r"(\*|\[?[0:.]+/0\]?)(:\d+)?"
RESULTS = ("held", "broken", "waived", "untested")
STATUSES_OF_DEPLOYED = ("passed", "failed", "stale", "error")


@functools.lru_cache(maxsize=1 << 14)
def _printable(value: str) -> str:
    value = value if len(value) <= LONGEST_TEXT else value[:LONGEST_TEXT] + "..."
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in value)


def text(value: object) -> str:
    """Spells out control characters, which XML cannot hold, and the invisible ones that reorder what a reader sees."""
    return _printable(str(value))


def is_failure(control: Record) -> bool:
    return bool(control["result"] == "broken" or (control["required"] and control["result"] != "held"))


def host_record(name: str, result: Result, now: float) -> Record:
    expected = result.get("expected")
    if result.get("unreachable") or result.get("failed") or result.get("skipped"):
        status = "unreachable" if result.get("unreachable") else "error"
        return _silent_host(name, status, " ".join(str(result.get("msg", "It was skipped.")).split()), expected)
    try:
        agents = [_agent(agent, entry, expected, now) for agent, entry in sorted(result["agents"].items())]
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        return _silent_host(name, "error", f"Its answer cannot be read: {error!r}", expected)
    agents += [_bare_agent(agent, "missing") for agent in expected or () if agent not in result["agents"]]
    unreadable = "This variable of the policy cannot be read, so agents may be missing. The deploy playbook with --check says why."
    agents += [_bare_agent(variable, "error", unreadable) for variable in result.get("unreadable", ())]
    statuses = {agent["status"] for agent in agents}
    status = {frozenset(): "empty", frozenset({"missing"}): "undeployed", frozenset({"passed"}): "passed"}.get(
        frozenset(statuses), "failed"
    )
    return {
        "name": text(name),
        "status": status,
        "platform": text(result.get("platform", "")),
        "message": "",
        "agents": agents,
    }


def _silent_host(name: str, status: str, message: str, expected: list[str] | None) -> Record:
    agents = [_bare_agent(agent, "unknown") for agent in expected or ()]
    return {"name": text(name), "status": status, "platform": "", "message": text(message), "agents": agents}


def _bare_agent(name: str, status: str, message: str = "") -> Record:
    return {
        "name": text(name),
        "status": status,
        "state": "",
        "isolation": "",
        "message": text(message),
        "users": [],
        "proved": None,
        "flags": {},
        "controls": [],
        "refused": [],
    }


def _agent(name: str, entry: Mapping[str, Any], expected: list[str] | None, now: float) -> Record:
    if entry.get("error"):
        return _bare_agent(name, "error", entry["error"])
    proof, policy = entry.get("proof") or {}, entry.get("policy") or {}
    controls = [_control(control) for control in proof.get("controls", ())]
    age = entry.get("proof_age")
    if proof and age is None:
        age = evidence.age(proof, now)
    if entry.get("state") == "unproved" or entry.get("generation", "") is None or any(map(is_failure, controls)):
        status = "failed"
    else:
        # A proof that is dated in the future would otherwise count as fresh for as long as it lies ahead.
        is_fresh = -CLOCK_SLACK_SECONDS <= float(age or 0) <= STALE_SECONDS
        status = "passed" if is_fresh and any(control["result"] == "held" for control in controls) else "stale"
    flags = {
        **_flags(entry, policy, controls),
        **({"unlisted": ""} if expected is not None and name not in expected else {}),
    }
    return {
        **_bare_agent(name, status),
        "state": text(entry.get("state", "")),
        "isolation": text(policy.get("isolation", "")),
        "users": [text(user) for user in policy.get("users", ())],
        "proved": text(proof["time"]) if proof else None,
        "flags": {flag: text(detail) for flag, detail in flags.items()},
        "controls": controls,
        "refused": [
            _denial(denial) for denial in entry.get("denials", ()) if denial["host"] and denial["verdict"] == "refused"
        ],
    }


def _control(control: Mapping[str, Any]) -> Record:
    return {
        "id": text(control["id"]),
        "result": text(control["result"]) if control["result"] in RESULTS else "broken",
        "required": control["required"] is not False,
        "method": text(control["method"]),
        "evidence": [text(line) for line in control["evidence"]],
    }


def _denial(denial: Mapping[str, Any]) -> Record:
    return {
        "target": text(denial["host"]),
        "port": int(denial["port"] or 0) or None,
        "count": int(denial["count"]),
        "reason": text(denial["reason"]),
    }


def _flags(entry: Mapping[str, Any], policy: Mapping[str, Any], controls: list[Record]) -> dict[str, str]:
    """What passes the proof and still deserves a look, each with its particulars."""
    network, flags = policy.get("network", {}), {}
    if halt := entry.get("halt"):
        flags["halted"] = halt_text(halt)
    if entry.get("learning"):
        flags["learning"] = f"until {network.get('learn_until')}"
    if wildcards := [rule for rule in network.get("allow", ()) if re.fullmatch(ANY_HOST, rule)]:
        flags["any_host"] = f"allow: {', '.join(wildcards)}"
    if policy.get("git") == "shared":
        flags["shared_git"] = ""
    if waived := [
        f"{control['id']} ({'; '.join(control['evidence'])})" for control in controls if control["result"] == "waived"
    ]:
        flags["waiver"] = ", ".join(waived)
    return flags
