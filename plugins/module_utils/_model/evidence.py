"""Gathers what was found about each control, and judges it."""

from __future__ import annotations

import calendar
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from .controls import CONTROLS
from .plan import Plan
from .results import FORMAT_VERSION, TIME_FORMAT, CheckResult, ControlResult, Report

MOST_NAMED = 5


class Finding(NamedTuple):
    holds: bool
    method: str
    text: str


class Evidence:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._findings: dict[str, list[Finding]] = {}
        # Until the probe has run, good signs from outside do not make a control hold.
        self.probed = False
        # How long the probe took to start where that is slow: in a virtual machine, or on Windows. So will a service.
        self.boot_seconds = 0.0
        self._excuses: dict[str, str] = {}

    def add(self, control: str, holds: bool, method: str, text: str) -> None:
        self._findings.setdefault(control, []).append(Finding(holds, method, text))

    def excuse(self, control: str, reason: str) -> None:
        """Record that `control` cannot be shown now. Unless it is broken, it is untested and not required."""
        self._findings.setdefault(control, [])
        self._excuses[control] = reason

    def add_results(self, facts: Iterable[CheckResult], about: str = "") -> None:
        for fact in facts:
            self.add(fact.control, fact.holds, "inspected", f"{about}{fact}")

    def _gateway_failed(self) -> bool:
        findings = self._findings.get("network.gateway", [])
        return any(finding.method == "attempted" and not finding.holds for finding in findings)

    def _judge(self, control: str, terms: dict[str, Any]) -> ControlResult:
        findings = self._findings.get(control, [])
        broken = [finding for finding in findings if not finding.holds]
        excuse = None if broken else self._excuses.get(control)
        if terms["unenforced"]:
            result, shown = (
                "waived" if terms["waived"] else "untested",
                [Finding(False, "inspected", terms["unenforced"])],
            )
        elif broken:
            result, shown = "broken", broken
        elif excuse:
            result, shown = "untested", [Finding(False, "inspected", excuse)]
        elif CONTROLS[control].needs_gateway and self._gateway_failed():
            reason = "the gateway failed its own check, so its refusals show nothing"
            result, shown = "untested", [Finding(False, "inspected", reason)]
        elif findings and self.probed:
            result, shown = "held", findings
        else:
            result, shown = (
                "untested",
                [Finding(False, "inspected", "nothing could be shown" if self.probed else "the probe did not run")],
            )
        shown = sorted(shown, key=lambda finding: finding.method)
        return {
            "id": control,
            "result": result,
            "required": not (terms["unenforced"] or excuse),
            "method": shown[0].method,
            "evidence": list(dict.fromkeys(finding.text for finding in shown)),
        }

    def report(self) -> Report:
        unlisted = [
            {"id": control.id, "unenforced": None}
            for control in CONTROLS.values()
            if control.waiver == "impossible" and control.id in self._findings
        ]
        controls = [self._judge(terms["id"], terms) for terms in self.plan["controls"] + unlisted]
        return {
            "version": FORMAT_VERSION,
            "agent": self.plan["name"],
            "generation": self.plan["generation"],
            "time": time.strftime(TIME_FORMAT, time.gmtime()),
            "passed": not failures(controls),
            "controls": controls,
        }


def age(report: Report, now: float) -> int:
    """In seconds."""
    return int(now) - calendar.timegm(time.strptime(report["time"], TIME_FORMAT))


def failures(controls: list[ControlResult]) -> list[ControlResult]:
    return [control for control in controls if control["required"] and control["result"] != "held"]


def failures_before_switch(report: Report, has_service: bool) -> list[ControlResult]:
    """Return the failures that keep a deploy from switching to the plan."""
    due = ("before_switch", "before_a_service") if has_service else ("before_switch",)
    return [control for control in failures(report["controls"]) if CONTROLS[control["id"]].proved in due]


def explain(controls: list[ControlResult]) -> str:
    """The failures in one paragraph. What is untested because of something broken is left out."""
    failed = failures(controls)
    causes = [control for control in failed if control["result"] == "broken"] or failed
    return " ".join(
        f"{control['id']} is {control['result']}: {'; '.join(control['evidence']).rstrip('.')}." for control in causes
    )


def summary(report: Report) -> str:
    by_result: dict[str, list[str]] = {}
    for control in report["controls"]:
        by_result.setdefault(control["result"], []).append(control["id"])
    parts = [f"{len(by_result.pop('held', []))} held"]
    for result, ids in sorted(by_result.items()):
        parts.append(f"{len(ids)} {result}" + (f" ({', '.join(ids)})" if len(ids) <= MOST_NAMED else ""))
    return f"{report['agent']}: {'passed' if report['passed'] else 'FAILED'}, {', '.join(parts)}"


def module_result(reports: list[Report]) -> dict[str, Any]:
    """Without the evidence, which would bury the cause when Ansible prints a failed result."""
    agents = {
        report["agent"]: {**report, "controls": {control["id"]: control["result"] for control in report["controls"]}}
        for report in reports
    }
    return {"agents": agents, "summary": [summary(report) for report in reports]}
