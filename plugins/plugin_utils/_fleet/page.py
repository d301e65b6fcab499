"""The report as one page that needs no other file, and in which only its own style and script may run."""

from __future__ import annotations

import base64
import hashlib
from pathlib import Path

import jinja2

from .records import ControlRecord, has_failed_job
from .report import FleetReport
from .topics import FLAGS

TEMPLATES = Path(__file__).with_name("templates")
LABELS = {
    "passed": "Proved",
    "failed": "Failed",
    "error": "Not checked",
    "unreachable": "Unreachable",
    "undeployed": "Never deployed",
    "empty": "No agents",
    "stale": "No recent proof",
    "differs": "Differs from policy",
    "missing": "Not on the host",
}


def _digest(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _table_data(report: FleetReport) -> dict[str, object]:
    """Return the data for report.js: a row for each agent. A fleet repeats itself, so each finding is stored once."""
    groups: dict[tuple[str, str | None], list[int]] = {}
    for number, group in enumerate(report["problems"] + report["flags"]):
        for case in group["cases"]:
            groups.setdefault((case["host"], case["agent"]), []).append(number)
    findings: dict[tuple[object, ...], int] = {}

    def number_of(control: ControlRecord) -> int:
        finding = (control["id"], control["result"], control["required"], control["method"], *control["evidence"])
        return findings.setdefault(finding, len(findings))

    rows = []
    for host in report["hosts"]:
        host_groups = groups.get((host["name"], None), [])
        host_row: dict[str, object] = {"host": host["name"], "platform": host["platform"], "groups": host_groups}
        host_row.update(status=host["status"], message=host["message"])
        if not host["agents"]:
            rows.append(host_row)
        for agent in host["agents"]:
            row = {**host_row, "agent": agent["name"], "findings": list(map(number_of, agent["controls"]))}
            row.update({key: agent.get(key) for key in ("state", "isolation", "users", "proved", "flags", "refused")})
            if active := [each for each in agent["approvals"] if each["state"] == "active"]:
                row["approvals"] = active
            if agent["job"]:
                row["job"] = {**agent["job"], "failed": has_failed_job(agent)}
            if host["status"] in ("passed", "failed"):
                row.update(status=agent["status"], message=agent["message"])
                row["groups"] = host_groups + groups.get((host["name"], agent["name"]), [])
            rows.append(row)
    flags = {flag: topic.title for flag, topic in FLAGS.items()}
    return {
        "rows": rows,
        "findings": list(findings),
        "controls": list(report["controls"].items()),
        "labels": LABELS,
        "flags": flags,
    }


def page_text(report: FleetReport) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(digest=_digest, number="{:,}".format)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    style, script = ((TEMPLATES / name).read_text(encoding="utf-8") for name in ("report.css", "report.js"))
    return environment.get_template("report.html.j2").render(
        report=report, data=_table_data(report), labels=LABELS, style=style, script=script
    )
