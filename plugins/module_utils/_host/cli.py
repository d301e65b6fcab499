"""The commands of agent-sandbox that report."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import sys
from collections.abc import Sequence
from typing import Any

from .._engine.commands import find_program
from . import layout
from .manifest import FORMAT_VERSION, Manifest, agent_names, read_record, require_root
from .proof.evidence import summary
from .proof.prover import verify
from .running import Census, admission_record

EXAMPLES = """\
examples:
  agent-sandbox run triage --once       the policy's command, with more arguments
  agent-sandbox exec triage -- bash     look around as the agent
  agent-sandbox verify                  prove every agent's boundaries
  agent-sandbox logs triage --follow

run and exec end as the command did. Their own failures are 125; 126 and 127 mean that the
command cannot be run or was not found.
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="agent-sandbox",
        description="Runs and checks the AI agents that aiagent.sandbox confines on this host.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, purpose: str, usage: str | None = None) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose, usage=usage)
        if not usage:
            command.add_argument("--json", action="store_true", help="print JSON")
        return command

    add("run", "run an agent's command in its sandbox", "agent-sandbox run NAME [ARGUMENT...]")
    add("exec", "run any command in an agent's sandbox", "agent-sandbox exec NAME -- COMMAND [ARGUMENT...]")
    add("list", "list the agents")
    add("status", "show agents' state, grants and last proof").add_argument("names", nargs="*", metavar="NAME")
    add("verify", "prove agents' boundaries; exits with 1 unless all hold").add_argument("names", nargs="*", metavar="NAME")
    logs = add("logs", "show the output of an agent's service")
    logs.add_argument("name", metavar="NAME")
    logs.add_argument("-n", "--lines", type=int, default=200, help="how many of the last lines (default: 200)")
    logs.add_argument("-f", "--follow", action="store_true", help="go on showing new lines")
    return parser


def main(words: list[str]) -> int:
    arguments = _parser().parse_args(words)
    require_root()
    if arguments.command == "logs":
        _show_logs(arguments)
    names = getattr(arguments, "names", None) or agent_names()
    agents = verify(names) if arguments.command == "verify" else _describe(names)
    if arguments.json:
        lines = [json.dumps({"version": FORMAT_VERSION, "agents": agents}, indent=2)]
    else:
        lines = {"list": _list_lines, "status": _status_lines, "verify": _proof_lines}[arguments.command](agents)
    sys.stdout.buffer.write(("\n".join(lines).rstrip() + "\n").encode())
    sys.stdout.flush()
    return int(arguments.command == "verify" and not all(report["passed"] for report in agents))


def _show_logs(arguments: argparse.Namespace) -> None:
    unit = layout.service_unit(Manifest.of_deployed(arguments.name).name)
    options = ["--no-pager", "--no-hostname", f"--unit={unit}", f"--lines={arguments.lines}"]
    options += ["--follow"] * arguments.follow + ["--output=json"] * arguments.json
    os.execv(find_program("journalctl") or "journalctl", ["journalctl", *options])


def _describe(names: list[str]) -> list[dict[str, Any]]:
    manifests, census = [Manifest.of_deployed(name) for name in names], Census(names)
    agents = []
    for manifest in manifests:
        name, plan, service = manifest.name, manifest.current, census.service(manifest.name)
        has_service = bool(plan and plan["service"])
        agents.append({
            "agent": name,
            "account": layout.account_name(name),
            "uid": manifest.account_id,
            "state": "unproved" if not plan else service.state if has_service else "ready",
            "refused": admission_record(name).get("refused") if has_service else None,
            "restarts": service.restarts,
            "runs": len(census.runs(name)),
            "generation": plan and plan["generation"],
            "policy": plan and plan["policy"],
            "home": f"{layout.instance_folder(name)}/home",
            "data": f"{layout.instance_folder(name)}/data",
            "proof": read_record(manifest.proof_path) or None,
        })  # fmt: skip
    return agents


def _table(rows: Sequence[Sequence[object]], indent: str = "") -> list[str]:
    # Paths and errors can come from an agent, and must not steer the terminal.
    cells = [["".join(c if c.isprintable() else repr(c)[1:-1] for c in str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return [(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths))).rstrip() for row in cells]


def _verdict(proof: dict[str, Any] | None) -> str:
    return f"{'passed' if proof['passed'] else 'FAILED'} {proof['time']}" if proof else "none"


def _list_lines(agents: list[dict[str, Any]]) -> list[str]:
    rows = [(agent["agent"], agent["state"], agent["runs"], _verdict(agent["proof"])) for agent in agents]
    return _table([("NAME", "STATE", "RUNS", "LAST PROOF"), *rows])


def _status_lines(agents: list[dict[str, Any]]) -> list[str]:
    lines = []
    for agent in agents:
        policy, proof = agent["policy"], agent["proof"]
        rows = [("state", agent["state"]), *((key, agent[key]) for key in ("refused", "restarts", "runs"))]
        rows += [("account", f"{agent['account']} (uid {agent['uid']})"), ("home", agent["home"]), ("data", agent["data"])]
        if policy:
            rows.append(("command", shlex.join(policy.get("command", []))))
            rows += [(f"files.{key}", path) for key, paths in policy["files"].items() for path in paths]
            rows += [(f"limits.{key}", _limit_text(key, value)) for key, value in policy["limits"].items()]
            rows.append(("secrets", ", ".join(policy["secrets"])))
        rows.append(("last proof", f"{proof['time']} {summary(proof).partition(': ')[2]}" if proof else "none"))
        lines += [agent["agent"], *_table([row for row in rows if row[1]], "  "), ""]
    return lines


def _limit_text(key: str, value: int) -> str:
    return {"memory": f"{value / (1 << 20):.10g}M", "cpu": f"{value}%"}.get(key, str(value))


def _proof_lines(reports: list[dict[str, Any]]) -> list[str]:
    lines = []
    for report in reports:
        rows = [("CONTROL", "RESULT", "METHOD", "EVIDENCE")]
        for control in report["controls"]:
            first, *more = control["evidence"]
            rows.append((control["id"], control["result"], control["method"], first))
            rows += [("", "", "", text) for text in more if control["result"] != "held"]
        lines += [summary(report), *_table(rows, "  "), ""]
    return lines
