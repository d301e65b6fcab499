"""Builds the report, as plain data, from what each host returned. docs/fleet.md describes its keys."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypedDict

from ...module_utils._model.controls import CONTROLS
from ...module_utils._model.results import TIME_FORMAT
from .activity import FleetActivity, fleet_activity
from .approvals import ApprovedTarget, most_approved, policy_yaml
from .bare import FleetBare, fleet_bare
from .mismatches import add_comparison
from .play import Result
from .records import AgentRecord, HostRecord, has_failed_job, host_record, is_failure
from .topics import FLAGS, PROBLEMS, Topic, control_topic
from .usage import FleetUsage, fleet_usage

REPORT_VERSION = 1
# Worst first, as hosts are listed.
HOST_STATUSES = ("failed", "error", "unreachable", "undeployed", "passed", "empty")
AGENT_STATUSES = ("passed", "failed", "stale", "error", "differs", "missing", "unknown")
MOST_REFUSED = 20


class Case(TypedDict):
    host: str
    agent: str | None
    evidence: list[str]


class Group(TypedDict):
    """All cases of one problem or flag."""

    kind: str
    control: str | None
    title: str
    meaning: str
    remedy: str
    extent: str
    cases: list[Case]


class RefusedTarget(TypedDict):
    target: str
    count: int
    hosts: int
    agents: list[str]
    reasons: list[str]


class Scope(TypedDict):
    agents: list[str] | None
    hosts: str | None


class FleetReport(TypedDict):
    version: int
    time: str
    scope: Scope
    passed: bool
    verdict: str
    totals: dict[str, dict[str, int]]  # For hosts and for agents, how many have each status.
    problems: list[Group]
    flags: list[Group]
    refused: list[RefusedTarget]
    bare: FleetBare
    approved: list[ApprovedTarget]
    approved_yaml: str
    usage: FleetUsage
    activity: FleetActivity
    controls: dict[str, dict[str, str]]  # The meaning and the remedy of each.
    hosts: list[HostRecord]


class Problem(NamedTuple):
    # A control's result, or else a key of PROBLEMS.
    kind: str
    control: str | None
    evidence: list[str]


def build_report(
    results: Mapping[str, Result], now: float | None = None, only: list[str] | None = None, limit: str | None = None
) -> FleetReport:
    now = time.time() if now is None else now
    hosts = [host_record(name, result, now) for name, result in results.items()]
    for host, result in zip(hosts, results.values()):
        add_comparison(host, result)
    hosts.sort(key=lambda host: (HOST_STATUSES.index(host["status"]), host["name"]))
    host_counts = Counter(host["status"] for host in hosts)
    agent_counts = Counter(agent["status"] for host in hosts for agent in host["agents"])
    problems, approved = _problem_groups(hosts), most_approved(hosts)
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
        "flags": _flag_groups(hosts),
        "refused": _most_refused(hosts),
        "bare": fleet_bare(results),
        "approved": approved,
        "approved_yaml": policy_yaml(approved),
        "usage": fleet_usage(hosts),
        "activity": fleet_activity(results),
        "controls": _controls(hosts),
        "hosts": hosts,
    }


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _verdict(hosts: Counter[str], proved: int) -> str:
    if troubled := hosts.total() - hosts["passed"] - hosts["empty"]:
        return f"{troubled:,} of {counted(hosts.total(), 'host')} {'needs' if troubled == 1 else 'need'} attention"
    if proved:
        return f"Every agent is proved: {proved:,} on {counted(hosts['passed'], 'host')}"
    return "No host has an agent"


def problems_of(host: HostRecord, agent: AgentRecord | None) -> Iterator[Problem]:
    """Yield each problem of an agent, or with None, of the host itself."""
    if agent is None:
        if host["status"] in ("error", "unreachable"):
            yield Problem(host["status"], None, [host["message"]])
        elif host["status"] == "undeployed":
            yield Problem("undeployed", None, [f"Its policy has {', '.join(each['name'] for each in host['agents'])}."])
    elif agent["status"] == "failed":
        failed = [control for control in agent["controls"] if is_failure(control)]
        # What is untested because something else is broken is no problem of its own.
        for control in [control for control in failed if control["result"] == "broken"] or failed:
            yield Problem(control["result"], control["id"], control["evidence"])
        if not failed:
            yield Problem("unproved", None, [])
    elif agent["status"] in PROBLEMS and host["status"] == "failed":
        evidence = [agent["message"]] if agent["message"] else []
        if agent["proved"]:
            evidence.append(f"It was last proved at {agent['proved']}.")
        yield Problem(agent["status"], None, evidence)
    if agent and agent["job"] and has_failed_job(agent):
        yield Problem("job_failed", None, [str(agent["job"]["last"])])


def topic_of(kind: str, control: str | None) -> Topic:
    return PROBLEMS[kind] if control is None else control_topic(control, kind)


def _case(host: HostRecord, agent: AgentRecord | None, evidence: list[str]) -> Case:
    return {"host": host["name"], "agent": agent["name"] if agent else None, "evidence": evidence}


def _group(kind: str, control: str | None, topic: Topic, cases: list[Case]) -> Group:
    extent = counted(len({case["host"] for case in cases}), "host")
    if all(case["agent"] for case in cases):
        extent = f"{counted(len(cases), 'agent')} on {extent}"
    title, meaning, remedy = topic
    return Group(kind=kind, control=control, title=title, meaning=meaning, remedy=remedy, extent=extent, cases=cases)


def _problem_groups(hosts: list[HostRecord]) -> list[Group]:
    cases: dict[tuple[str, str | None], list[Case]] = {}
    for host in hosts:
        for agent in (None, *host["agents"]):
            for kind, control, evidence in problems_of(host, agent):
                cases.setdefault((kind, control), []).append(_case(host, agent, evidence))
    kinds = ["broken", "untested", "waived", *PROBLEMS]
    ranked = sorted(cases, key=lambda key: (kinds.index(key[0]), -len(cases[key]), key[1]))
    return [_group(kind, control, topic_of(kind, control), cases[kind, control]) for kind, control in ranked]


def _flag_groups(hosts: list[HostRecord]) -> list[Group]:
    cases: dict[str, list[Case]] = {flag: [] for flag in FLAGS}
    for host in hosts:
        if host["held"] is not None:
            cases["held"].append(_case(host, None, [f"It is held {host['held']}".rstrip(". ") + "."]))
        for agent in host["agents"]:
            for flag, detail in agent["flags"].items():
                cases[flag].append(_case(host, agent, [detail] if detail else []))
    return [_group(flag, None, FLAGS[flag], found) for flag, found in cases.items() if found]


def _most_refused(hosts: list[HostRecord]) -> list[RefusedTarget]:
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
        ranked.append(RefusedTarget(target=target, count=count, hosts=len(on_hosts), agents=agents, reasons=reasons))
    return ranked


def _controls(hosts: list[HostRecord]) -> dict[str, dict[str, str]]:
    """Return the controls that any host has, with those of one family, such as files, together."""
    seen = {control["id"] for host in hosts for agent in host["agents"] for control in agent["controls"]}
    names = [name for name in CONTROLS if name in seen] + sorted(seen - CONTROLS.keys())
    families = list(dict.fromkeys(name.partition(".")[0] for name in names))
    names.sort(key=lambda name: families.index(name.partition(".")[0]))
    topics = {name: control_topic(name, "") for name in names}
    return {name: {"meaning": topic.meaning, "remedy": topic.remedy} for name, topic in topics.items()}
