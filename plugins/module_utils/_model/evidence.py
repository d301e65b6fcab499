"""Gathers what was found about each control, and judges it."""

from __future__ import annotations

import calendar
import re
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from .controls import CONTROLS
from .plan import Plan, PlannedControl
from .results import FORMAT_VERSION, TIME_FORMAT, CheckResult, ControlResult, Method, Report, Verdict

MOST_NAMED = 5


def sentence(clause: str) -> str:
    """Add a full stop, and a capital unless the first word is a path or a name such as agent-sandbox.service."""
    clause = clause.strip()
    if re.match(r"[a-z']+,? ", clause):
        clause = clause[0].upper() + clause[1:]
    return clause if clause.endswith((".", "!", "?")) else f"{clause}."


class Finding(NamedTuple):
    holds: bool
    method: Method
    text: str


class Evidence:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        # Until the probe has run, good signs from outside do not make a control hold.
        self.probed = False
        # How long the probe took to start where that is slow: in a virtual machine, or on Windows. So will a service.
        self.boot_seconds = 0.0
        self._findings: dict[str, list[Finding]] = {}
        self._excuses: dict[str, str] = {}

    def add(self, control: str, holds: bool, method: Method, text: str) -> None:
        """`text` is a whole clause that says what was found, such as "it has its own /dev"."""
        self._findings.setdefault(control, []).append(Finding(holds, method, text))

    def add_results(self, results: Iterable[CheckResult], about: str = "") -> None:
        for result in results:
            self.add(result.control, result.holds, "inspected", f"{about}{result}")

    def excuse(self, control: str, reason: str) -> None:
        """Record that `control` cannot be shown now. Unless it is broken, it is untested and not required."""
        self._findings.setdefault(control, [])
        self._excuses[control] = reason

    def report(self) -> Report:
        unlisted = [
            PlannedControl(id=control.id, unenforced=None, waived=False)
            for control in CONTROLS.values()
            if control.waiver == "impossible" and control.id in self._findings
        ]
        controls = [self._judge(control) for control in self.plan["controls"] + unlisted]
        return {
            "version": FORMAT_VERSION,
            "agent": self.plan["name"],
            "generation": self.plan["generation"],
            "time": time.strftime(TIME_FORMAT, time.gmtime()),
            "passed": not failures(controls),
            "controls": controls,
        }

    def _judge(self, planned: PlannedControl) -> ControlResult:
        control = planned["id"]
        findings = self._findings.get(control, [])

        def result(verdict: Verdict, shown: list[Finding], required: bool = True) -> ControlResult:
            # "attempted" sorts first, and is the stronger method.
            shown = sorted(shown, key=lambda finding: finding.method)
            texts = list(dict.fromkeys(sentence(finding.text) for finding in shown))
            return {
                "id": control,
                "result": verdict,
                "required": required,
                "method": shown[0].method,
                "evidence": texts,
            }

        def because(reason: str) -> list[Finding]:
            return [Finding(False, "inspected", reason)]

        if cause := planned["unenforced"]:
            shown = because(f"this is not enforced, because {cause}")
            return result("waived" if planned["waived"] else "untested", shown, required=False)
        if broken := [finding for finding in findings if not finding.holds]:
            return result("broken", broken)
        if control in self._excuses:
            return result("untested", because(self._excuses[control]), required=False)
        if control in CONTROLS and CONTROLS[control].needs_gateway and self._gateway_failed():
            return result("untested", because("the gateway failed its own check, so its refusals show nothing"))
        if not self.probed:
            return result("untested", because("the probe did not run"))
        return result("held", findings) if findings else result("untested", because("no check showed anything"))

    def _gateway_failed(self) -> bool:
        findings = self._findings.get("network.gateway", [])
        return any(finding.method == "attempted" and not finding.holds for finding in findings)


def age(report: Report, now: float) -> int:
    """Return the report's age in seconds."""
    return int(now) - calendar.timegm(time.strptime(report["time"], TIME_FORMAT))


def failures(controls: list[ControlResult]) -> list[ControlResult]:
    return [control for control in controls if control["required"] and control["result"] != "held"]


def failures_before_switch(report: Report, has_service: bool) -> list[ControlResult]:
    """Return the failures that keep a deploy from switching to the plan."""
    due = ("before_switch", "before_a_service") if has_service else ("before_switch",)
    return [control for control in failures(report["controls"]) if CONTROLS[control["id"]].proved in due]


def explain(controls: list[ControlResult]) -> str:
    """Return the failures as one paragraph. What is untested because something else is broken is left out."""
    failed = failures(controls)
    causes = [control for control in failed if control["result"] == "broken"] or failed
    return " ".join(f"{control['id']} is {control['result']}: {' '.join(control['evidence'])}" for control in causes)


def summary(report: Report) -> str:
    by_result: dict[str, list[str]] = {}
    for control in report["controls"]:
        by_result.setdefault(control["result"], []).append(control["id"])
    parts = [f"{len(by_result.pop('held', []))} held"]
    for result, ids in sorted(by_result.items()):
        parts.append(f"{len(ids)} {result}" + (f" ({', '.join(ids)})" if len(ids) <= MOST_NAMED else ""))
    return f"{report['agent']}: {'passed' if report['passed'] else 'FAILED'}, {', '.join(parts)}"


def module_result(reports: list[Report]) -> dict[str, Any]:
    """Leave out the evidence, which would bury the cause when Ansible prints a failed result."""
    agents = {
        report["agent"]: {**report, "controls": {control["id"]: control["result"] for control in report["controls"]}}
        for report in reports
    }
    return {"agents": agents, "summary": [summary(report) for report in reports]}
