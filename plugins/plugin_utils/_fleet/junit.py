"""The report as JUnit XML: a suite for each host, and a case for each control of each agent. Only what held passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from .records import HostRecord, JobRecord, has_failed_job, is_failure
from .report import FleetReport, Problem, problems_of, topic_of


class Case(NamedTuple):
    owner: str
    name: str
    # JUnit's element, or None for a pass.
    outcome: str | None = None
    message: str = ""
    details: str = ""


def _failed_case(owner: str, name: str, problem: Problem) -> Case:
    topic = topic_of(problem.kind, problem.control)
    outcome = "error" if problem.kind in ("error", "unreachable") else "failure"
    details = "\n".join([topic.meaning, *problem.evidence, f"To fix it: {topic.remedy}"])
    return Case(owner, name, outcome, topic.title, details)


def _job_case(owner: str, job: JobRecord) -> Case:
    if job["outcome"]:
        return Case(owner, "job")
    return Case(owner, "job", "skipped", f"No job has ended yet. The next starts at: {job['next'] or 'unknown'}.")


def _cases(host: HostRecord) -> Iterator[Case]:
    yield from (_failed_case(host["name"], "host", problem) for problem in problems_of(host, None))
    if host["status"] == "empty":
        yield Case(host["name"], "host", "skipped", "Neither it nor its policy has an agent that this report covers.")
    for agent in host["agents"]:
        owner = f"{host['name']}.{agent['name']}"
        problems = [problem for problem in problems_of(host, agent) if problem.control is None]
        if agent["job"]:
            # A failed job is the last of an agent's problems.
            yield (
                _failed_case(owner, "job", problems.pop()) if has_failed_job(agent) else _job_case(owner, agent["job"])
            )
        if problems:
            yield _failed_case(owner, "agent", problems[0])
            continue
        for control in agent["controls"]:
            name, result, evidence = control["id"], control["result"], control["evidence"]
            if is_failure(control):
                yield _failed_case(owner, name, Problem(result, name, evidence))
            elif result == "held":
                yield Case(owner, name)
            else:
                yield Case(owner, name, "skipped", " ".join([f"{name} is {result}.", *evidence]))


def _counts(cases: list[Case]) -> dict[str, str]:
    outcomes = Counter(case.outcome for case in cases)
    counts = {"failures": outcomes["failure"], "errors": outcomes["error"], "skipped": outcomes["skipped"]}
    return {"tests": str(len(cases)), **{name: str(count) for name, count in counts.items()}}


def junit_text(report: FleetReport) -> str:
    suites = [(host["name"], list(_cases(host))) for host in report["hosts"]]
    every_case = [case for _name, cases in suites for case in cases]
    root = Element("testsuites", {"name": "aiagent.sandbox", **_counts(every_case)})
    for name, cases in suites:
        suite = SubElement(root, "testsuite", {"name": name, "timestamp": report["time"].rstrip("Z"), **_counts(cases)})
        for case in cases:
            element = SubElement(suite, "testcase", classname=case.owner, name=case.name)
            if case.outcome:
                SubElement(element, case.outcome, message=case.message).text = case.details
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode")
