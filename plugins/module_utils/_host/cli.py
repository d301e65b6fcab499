"""The commands of agent-sandbox that report."""

from __future__ import annotations

import argparse
import json
import os
import sys
import time
from typing import Any, NamedTuple

from .._engine.commands import find_program
from . import denials, display, layout, why
from .manifest import FORMAT_VERSION, Manifest, agent_names, read_record, require_root
from .network import control
from .proof.prover import verify
from .running import Census, admission_record

EXAMPLES = """\
examples:
  agent-sandbox run triage --once       the policy's command, with more arguments
  agent-sandbox exec triage -- bash     look around as the agent
  agent-sandbox verify                  prove every agent's boundaries
  agent-sandbox logs triage --follow
  agent-sandbox denials triage --suggest
  agent-sandbox why triage api.example.com:443

run and exec end as the command did. Their own failures are 125; 126 and 127 mean that the
command cannot be run or was not found.
"""


class Outcome(NamedTuple):
    data: dict[str, Any]
    lines: list[str]
    succeeded: bool = True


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
    refused = add("denials", "show the hosts and files that an agent was refused")
    refused.add_argument("name", metavar="NAME")
    refused.add_argument("--suggest", action="store_true", help="print the policy that would allow them, as YAML")
    refused.add_argument("--since", default="7 days ago", metavar="TIME", help="as journalctl takes it (default: 7 days ago)")
    asked = add("why", "name the rule that decides a host or a path; exits with 1 if it is refused")
    asked.add_argument("name", metavar="NAME")
    asked.add_argument("target", metavar="TARGET", help="a host, HOST:PORT, a URL or an absolute path")
    return parser


def main(words: list[str]) -> int:
    arguments = _parser().parse_args(words)
    require_root()
    commands = {"list": _list, "status": _status, "verify": _verify, "logs": _show_logs, "denials": _denials, "why": _why}
    outcome = commands[arguments.command](arguments)
    text = json.dumps({"version": FORMAT_VERSION, **outcome.data}, indent=2) if arguments.json else "\n".join(outcome.lines).rstrip()
    sys.stdout.buffer.write(f"{text}\n".encode(errors="backslashreplace"))
    sys.stdout.flush()
    return 0 if outcome.succeeded else 1


def _list(_arguments: argparse.Namespace) -> Outcome:
    agents = _describe(agent_names())
    return Outcome({"agents": agents}, display.list_lines(agents))


def _status(arguments: argparse.Namespace) -> Outcome:
    agents = _describe(arguments.names or agent_names())
    return Outcome({"agents": agents}, display.status_lines(agents))


def _verify(arguments: argparse.Namespace) -> Outcome:
    reports = verify(arguments.names or agent_names())
    return Outcome({"agents": reports}, display.proof_lines(reports), all(report["passed"] for report in reports))


def _denials(arguments: argparse.Namespace) -> Outcome:
    name, plan = arguments.name, Manifest.of_deployed(arguments.name).plans[-1]
    hosts = denials.refused_hosts(name, arguments.since)
    files = denials.refused_files(name, arguments.since) if plan["launch"]["profile"] else []
    suggested = denials.suggestions(plan, hosts, files)
    lines = denials.suggestion_lines(name, suggested) if arguments.suggest else display.denial_lines(hosts, files)
    return Outcome({"agent": name, "hosts": hosts, "files": files, "suggested": suggested}, lines)


def _why(arguments: argparse.Namespace) -> Outcome:
    answer = why.explain(Manifest.of_deployed(arguments.name).proved_plan(), arguments.target)
    return Outcome({"agent": arguments.name, **answer}, display.table([(answer["target"], answer["access"], answer["rule"])]), answer["allowed"])


def _show_logs(arguments: argparse.Namespace) -> Outcome:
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
            "gateway": "running" if control.is_running(name) else "idle",
            "learning": bool(plan and plan["network"]["learn_until"] > time.time()),
            "generation": plan and plan["generation"],
            "policy": plan and plan["policy"],
            "home": f"{layout.instance_folder(name)}/home",
            "data": f"{layout.instance_folder(name)}/data",
            "proof": read_record(manifest.proof_path) or None,
        })  # fmt: skip
    return agents
