"""Builds the report, as plain data, from what each host returned."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping

from ...module_utils._model.controls import CONTROLS
from ...module_utils._model.printable import halt_text
from ...module_utils._model.results import TIME_FORMAT
from .mismatches import add_comparison
from .play import Result
from .records import STATUSES_OF_DEPLOYED, Record, host_record, is_failure, text
from .results import counted
from .topics import FLAGS, PROBLEMS, Topic, control_topic

REPORT_VERSION = 1
# Worst first, as hosts are listed.
HOST_STATUSES = ("failed", "error", "unreachable", "undeployed", "passed", "empty")
AGENT_STATUSES = (*STATUSES_OF_DEPLOYED, "differs", "missing", "unknown")
MOST_REFUSED = 20


def build_report(
    results: Mapping[str, Result], now: float | None = None, only: list[str] | None = None, limit: str | None = None
) -> Record:
    now = time.time() if now is None else now
    hosts = [_host(name, result, now) for name, result in results.items()]
    hosts.sort(key=lambda host: (HOST_STATUSES.index(host["status"]), host["name"]))
    host_counts = Counter(host["status"] for host in hosts)
    agent_counts = Counter(agent["status"] for host in hosts for agent in host["agents"])
    problems = _problems(hosts)
    return {
        "version": REPORT_VERSION,
        "time": time.strftime(TIME_FORMAT, time.gmtime(now)),
        "scope": {"agents": only, "hosts": limit},
        "passed": not problems and agent_counts["passed"] > 0,
        "verdict": _verdict(host_counts, agent_counts["passed"]),
        "totals": {
            "hosts": {status: host_counts[status] for status in HOST_STATUSES},
            "agents": {status: agent_counts[status] for status in AGENT_STATUSES},
        },
        "problems": problems,
        "flags": _flags(hosts),
        "refused": _most_refused(hosts),
        "controls": _controls(hosts),
        "hosts": hosts,
    }


def _host(name: str, result: Result, now: float) -> Record:
    host, halt = host_record(name, result, now), result.get("host_halt")
    add_comparison(host, result)
    return {**host, "held": text(halt_text(dict(halt))) if isinstance(halt, Mapping) else None}


def _verdict(hosts: Counter[str], proved: int) -> str:
    if troubled := hosts.total() - hosts["passed"] - hosts["empty"]:
        return f"{troubled:,} of {counted(hosts.total(), 'host')} need{'s' * (troubled == 1)} attention"
    return (
        f"Every agent is proved: {proved:,} on {counted(hosts['passed'], 'host')}" if proved else "No host has an agent"
    )


def faults_of(host: Record, agent: Record | None) -> Iterator[tuple[str, str | None, list[str]]]:
    """The kind, control and evidence of each problem of an agent, or with None, of the host itself."""
    if agent is None:
        if host["status"] in ("error", "unreachable"):
            yield host["status"], None, [host["message"]]
        elif host["status"] == "undeployed":
            yield "undeployed", None, [f"its policy has {', '.join(agent['name'] for agent in host['agents'])}"]
    elif agent["status"] == "failed":
        failed = [control for control in agent["controls"] if is_failure(control)]
        # What is untested because something else is broken is no problem of its own.
        for control in [control for control in failed if control["result"] == "broken"] or failed:
            yield control["result"], control["id"], control["evidence"]
        if not failed:
            yield "unproved", None, []
    elif agent["status"] in PROBLEMS and host["status"] == "failed":
        yield (
            agent["status"],
            None,
            list(filter(None, (agent["message"], agent["proved"] and f"last proved {agent['proved']}"))),
        )


def topic_of(kind: str, control: str | None) -> Topic:
    return PROBLEMS[kind] if control is None else control_topic(control, kind)


def _case(host: Record, agent: Record | None, evidence: list[str]) -> Record:
    return {"host": host["name"], "agent": agent and agent["name"], "evidence": evidence}


def _group(kind: str, control: str | None, topic: Topic, cases: list[Record]) -> Record:
    extent = counted(len({case["host"] for case in cases}), "host")
    if all(case["agent"] for case in cases):
        extent = f"{counted(len(cases), 'agent')} on {extent}"
    return {"kind": kind, "control": control, **topic._asdict(), "extent": extent, "cases": cases}


def _problems(hosts: list[Record]) -> list[Record]:
    cases: dict[tuple[str, str | None], list[Record]] = {}
    for host in hosts:
        for agent in (None, *host["agents"]):
            for kind, control, evidence in faults_of(host, agent):
                cases.setdefault((kind, control), []).append(_case(host, agent, evidence))
    kinds = ["broken", "untested", "waived", *PROBLEMS]
    ranked = sorted(cases, key=lambda key: (kinds.index(key[0]), -len(cases[key]), key[1]))
    return [_group(kind, control, topic_of(kind, control), cases[kind, control]) for kind, control in ranked]


def _flags(hosts: list[Record]) -> list[Record]:
    cases: dict[str, list[Record]] = {flag: [] for flag in FLAGS}
    for host in hosts:
        if host["held"] is not None:
            cases["held"].append(_case(host, None, [host["held"]]))
        for agent in host["agents"]:
            for flag, detail in agent["flags"].items():
                cases[flag].append(_case(host, agent, [detail] if detail else []))
    return [_group(flag, None, FLAGS[flag], found) for flag, found in cases.items() if found]


def _most_refused(hosts: list[Record]) -> list[Record]:
    counts: Counter[str] = Counter()
    sources: dict[str, set[tuple[str, str, str]]] = {}
    for host in hosts:
        for agent in host["agents"]:
            for denial in agent["refused"]:
                counts[denial["target"]] += denial["count"]
                sources.setdefault(denial["target"], set()).add((host["name"], agent["name"], denial["reason"]))
    ranked = []
    for target, count in counts.most_common(MOST_REFUSED):
        on_hosts, agents, reasons = (sorted(set(column)) for column in zip(*sources[target]))
        ranked.append({"target": target, "count": count, "hosts": len(on_hosts), "agents": agents, "reasons": reasons})
    return ranked


def _controls(hosts: list[Record]) -> dict[str, Record]:
    """Those that any host has, with each family together."""
    seen = {control["id"] for host in hosts for agent in host["agents"] for control in agent["controls"]}
    names = [name for name in CONTROLS if name in seen] + sorted(seen - CONTROLS.keys())
    families = list(dict.fromkeys(name.partition(".")[0] for name in names))
    topics = {
        name: control_topic(name, "") for name in sorted(names, key=lambda name: families.index(name.partition(".")[0]))
    }
    return {name: {"meaning": topic.meaning, "remedy": topic.remedy} for name, topic in topics.items()}
