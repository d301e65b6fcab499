"""The report as JUnit XML: a suite for each host, and a case for each control of each agent. Only what held passes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from .records import Record, is_failure
from .report import faults_of, topic_of

COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


class Case(NamedTuple):
    owner: str
    name: str
    # JUnit's element, or None for a pass.
    outcome: str | None = None
    message: str = ""
    details: str = ""


def _fault(owner: str, name: str, kind: str, control: str | None, evidence: list[str]) -> Case:
    topic = topic_of(kind, control)
    outcome = "error" if kind in ("error", "unreachable") else "failure"
    return Case(owner, name, outcome, topic.title, "\n".join([topic.meaning, *evidence, f"To mend: {topic.remedy}"]))


def _cases(host: Record) -> Iterator[Case]:
    yield from (_fault(host["name"], "host", *fault) for fault in faults_of(host, None))
    if host["status"] == "empty":
        yield Case(host["name"], "host", "skipped", "Neither it nor its policy has an agent that this report covers.")
    for agent in host["agents"]:
        owner = f"{host['name']}.{agent['name']}"
        if faults := [fault for fault in faults_of(host, agent) if fault[1] is None]:
            yield _fault(owner, "agent", *faults[0])
            continue
        for control in agent["controls"]:
            if is_failure(control):
                yield _fault(owner, control["id"], control["result"], control["id"], control["evidence"])
            elif control["result"] == "held":
                yield Case(owner, control["id"])
            else:
                yield Case(owner, control["id"], "skipped", f"{control['result']}: {'; '.join(control['evidence'])}")


def _count(element: Element, outcomes: Counter[str | None]) -> None:
    element.attrib.update(
        tests=str(outcomes.total()), **{name: str(outcomes[outcome]) for name, outcome in COUNTED.items()}
    )


def junit_text(report: Record) -> str:
    root, total = Element("testsuites", name="aiagent.sandbox"), Counter[str | None]()
    for host in report["hosts"]:
        suite, outcomes = (
            SubElement(root, "testsuite", name=host["name"], timestamp=report["time"].rstrip("Z")),
            Counter[str | None](),
        )
        for case in _cases(host):
            outcomes[case.outcome] += 1
            element = SubElement(suite, "testcase", classname=case.owner, name=case.name)
            if case.outcome:
                SubElement(element, case.outcome, message=case.message).text = case.details
        _count(suite, outcomes)
        total += outcomes
    _count(root, total)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode")
