"""The commands of agent-sandbox that report."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from .._core import denials, emergency_stop, status
from .._core.platform import Platform
from .._core.proof.driver import verify
from .._engine.reconcile import Reconciler
from .._model.errors import SandboxError
from .._model.user_paths import UserPaths
from .._state import access
from .._state.instances import Instance
from .._state.manifest import Manifest, agent_names, read_host_halt
from .._state.state_file import FORMAT_VERSION
from . import display, why

if TYPE_CHECKING:
    from .._model.person import Person

EXAMPLES = """\
examples:
  cd ~/src/app && agent-sandbox run claude    a coding agent, in your checkout
  agent-sandbox-claude --version              the same in one word, for editors
  agent-sandbox run triage --once             the policy's command, with more arguments
  agent-sandbox exec triage -- bash           look around as the agent
  agent-sandbox verify                        prove every agent's boundaries
  agent-sandbox stop --all                    end every agent now, and hold new ones, until resume --all
  agent-sandbox logs triage --follow
  agent-sandbox denials triage --suggest
  agent-sandbox why triage api.example.com:443

run and exec end as the command did. Their own failures are 125; 126 and 127 mean that the
command cannot be run or was not found. People see their own runs only; verify, logs, stop and resume need root.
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
    add("verify", "prove agents' boundaries; exits with 1 unless all hold").add_argument(
        "names", nargs="*", metavar="NAME"
    )
    stop = add("stop", "kill agents, cut their network and refuse new starts, until they are resumed")
    stop.add_argument("--reason", default="", metavar="TEXT", help="shown to whoever tries to start them")
    for command in (stop, add("resume", "lift a stop, and start the agents' services")):
        command.add_argument("names", nargs="*", metavar="NAME")
        command.add_argument("--all", action="store_true", help="every agent on this host, and those deployed later")
    logs = add("logs", "show the output of an agent's service")
    logs.add_argument("name", metavar="NAME")
    logs.add_argument("-n", "--lines", type=int, default=200, help="how many of the last lines (default: 200)")
    logs.add_argument("-f", "--follow", action="store_true", help="go on showing new lines")
    refused = add("denials", "show the hosts and files that an agent was refused")
    refused.add_argument("name", metavar="NAME")
    refused.add_argument("--suggest", action="store_true", help="print the policy that would allow them, as YAML")
    refused.add_argument(
        "--since",
        default="7 days ago",
        metavar="TIME",
        help="such as '2 hours ago' or '2025-01-31 09:00' (default: 7 days ago)",
    )
    asked = add("why", "name the rule that decides a host or a path; exits with 1 if it is refused")
    asked.add_argument("name", metavar="NAME")
    asked.add_argument("target", metavar="TARGET", help="a host, HOST:PORT, a URL or an absolute path")
    return parser


def main(platform: Platform, words: list[str], ask_helper: Callable[[list[str]], dict[str, Any]]) -> int:
    is_for_people = words == ["_names"] or _parser().parse_args(words).command in FOR_PEOPLE
    if platform.is_root():
        answered = answer(platform, words, None)
    elif is_for_people:
        answered = ask_helper(words)
    else:
        raise SandboxError(
            "This needs an elevated prompt." if os.name == "nt" else "This needs root. Run it with sudo."
        )
    sys.stdout.buffer.write(answered["text"].encode(errors="backslashreplace"))
    sys.stdout.flush()
    return 0 if answered["succeeded"] else 1


def answer(platform: Platform, words: list[str], viewer: Person | None) -> dict[str, Any]:
    """For root, or in the helper for `viewer`."""
    if words == ["_names"]:
        return {"text": "".join(f"{name}\n" for name in access.names_for(viewer)), "succeeded": True}
    commands = FOR_PEOPLE if viewer else {**FOR_PEOPLE, **FOR_ROOT}
    if not words or words[0] not in commands:
        raise SandboxError("This needs root. Run it with sudo.")
    arguments = _parser().parse_args(words, argparse.Namespace(viewer=viewer))
    outcome = commands[arguments.command](platform, arguments)
    text = (
        json.dumps({"version": FORMAT_VERSION, **outcome.data}, indent=2)
        if arguments.json
        else "\n".join(outcome.lines).rstrip()
    )
    return {"text": f"{text}\n", "succeeded": outcome.succeeded}


def _list(platform: Platform, arguments: argparse.Namespace) -> Outcome:
    agents = status.describe(platform, access.names_for(arguments.viewer), arguments.viewer)
    return _with_host_halt(agents, display.list_lines(agents), _are_sound(agents))


def _status(platform: Platform, arguments: argparse.Namespace) -> Outcome:
    agents = status.describe(platform, arguments.names or access.names_for(arguments.viewer), arguments.viewer)
    return _with_host_halt(agents, display.status_lines(agents), _are_sound(agents))


def _with_host_halt(agents: list[dict[str, Any]], lines: list[str], succeeded: bool) -> Outcome:
    """Add the stop that holds the whole host, if there is one, to what a command says of its agents."""
    if host_halt := read_host_halt():
        note = f"This host is held, so new agents stay stopped until resume --all ({display.halt_text(host_halt) or 'no record of who held it'})."
        lines = [*lines, *display.table([(note,)])]
    return Outcome({"agents": agents, "host_halt": host_halt}, lines, succeeded)


def _are_sound(agents: list[dict[str, Any]]) -> bool:
    return not any("error" in agent for agent in agents)


def _verify(platform: Platform, arguments: argparse.Namespace) -> Outcome:
    reports = verify(platform, arguments.names or agent_names())
    return Outcome({"agents": reports}, display.proof_lines(reports), all(report["passed"] for report in reports))


def _stop_or_resume(platform: Platform, arguments: argparse.Namespace) -> Outcome:
    if bool(arguments.names) == arguments.all:
        raise SandboxError(f"Say which agents to {arguments.command}: give either their names or --all.")
    is_stop, reconciler = arguments.command == "stop", Reconciler(check_mode=False)
    if arguments.all:
        outcomes, host_error = (
            emergency_stop.stop_all(platform, arguments.reason, reconciler)
            if is_stop
            else emergency_stop.resume_all(platform, reconciler)
        )
        if host_error:
            outcomes.append({"agent": "all", "changed": False, "halt": None, "error": host_error})
    else:
        known = agent_names() if is_stop else emergency_stop.resumable_names()
        wanted = list(dict.fromkeys(arguments.names))
        # One mistyped name must not keep the others running.
        names = [name for name in wanted if name in known]
        outcomes = (
            emergency_stop.stop(platform, names, arguments.reason, reconciler)
            if is_stop
            else emergency_stop.resume(platform, names, reconciler)
        )
        error = f"This host has no such agent. It has: {', '.join(known) or 'none'}."
        outcomes += [
            {"agent": name, "changed": False, "halt": None, "error": error} for name in wanted if name not in known
        ]
    return _with_host_halt(outcomes, display.halt_lines(outcomes), not any(outcome["error"] for outcome in outcomes))


def _denials(platform: Platform, arguments: argparse.Namespace) -> Outcome:
    name, viewer = arguments.name, arguments.viewer
    plan = access.manifest_for(name, viewer).plans[-1]
    own = Instance.of(name, viewer.name, viewer.uid).name if viewer else None
    hosts = denials.refused_hosts(platform, name, arguments.since, own)
    files = denials.refused_files(platform, own or name, arguments.since) if plan["launch"]["profile"] else []
    suggested = denials.suggestions(platform, plan, hosts, files)
    lines = denials.suggestion_lines(name, suggested) if arguments.suggest else display.denial_lines(hosts, files)
    return Outcome({"agent": name, "hosts": hosts, "files": files, "suggested": suggested}, lines)


def _why(platform: Platform, arguments: argparse.Namespace) -> Outcome:
    viewer, plan = arguments.viewer, access.manifest_for(arguments.name, arguments.viewer).proved_plan()
    if viewer:
        # Or the answer would tell where links lead that the person cannot read.
        with viewer.impersonated():
            found = why.explain(
                platform, plan, arguments.target, UserPaths(arguments.name, plan["people"], viewer.home)
            )
    else:
        found = why.explain(platform, plan, arguments.target)
    return Outcome(
        {"agent": arguments.name, **found},
        display.table([(found["target"], found["access"], found["rule"])]),
        found["allowed"],
    )


def _show_logs(platform: Platform, arguments: argparse.Namespace) -> Outcome:
    platform.show_logs(Manifest.of_deployed(arguments.name).name, arguments.lines, arguments.follow, arguments.json)
    raise SystemExit(0)


FOR_PEOPLE = {"list": _list, "status": _status, "denials": _denials, "why": _why}
FOR_ROOT = {"verify": _verify, "logs": _show_logs, "stop": _stop_or_resume, "resume": _stop_or_resume}
