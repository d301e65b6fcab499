"""The report as one page that needs no other file. Its policy lets only its own style and script run."""

from __future__ import annotations

import base64
import hashlib
from pathlib import Path

import jinja2

from .records import Record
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


def _table_data(report: Record) -> Record:
    """One row for each agent. A fleet repeats itself, so each distinct finding is stored once."""
    groups: dict[tuple[str, str | None], list[int]] = {}
    for number, group in enumerate(report["problems"] + report["flags"]):
        for case in group["cases"]:
            groups.setdefault((case["host"], case["agent"]), []).append(number)
    findings: dict[tuple[str, ...], int] = {}

    def number_of(control: Record) -> int:
        return findings.setdefault(
            (control["id"], control["result"], control["required"], control["method"], *control["evidence"]),
            len(findings),
        )

    rows = []
    for host in report["hosts"]:
        about_host = {key: host[key] for key in ("status", "platform", "message")}
        about_host.update(host=host["name"], groups=groups.get((host["name"], None), []))
        if not host["agents"]:
            rows.append(about_host)
        for agent in host["agents"]:
            row = {
                **about_host,
                "agent": agent["name"],
                **{key: agent[key] for key in ("state", "isolation", "users", "proved", "flags", "refused")},
            }
            if host["status"] in ("passed", "failed"):
                row.update(status=agent["status"], message=agent["message"])
                row["groups"] = about_host["groups"] + groups.get((host["name"], agent["name"]), [])
            rows.append({**row, "findings": [number_of(control) for control in agent["controls"]]})
    flags = {flag: topic.title for flag, topic in FLAGS.items()}
    return {
        "rows": rows,
        "findings": list(findings),
        "controls": list(report["controls"].items()),
        "labels": LABELS,
        "flags": flags,
    }


def page_text(report: Record) -> str:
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
