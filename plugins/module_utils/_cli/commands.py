"""The commands of agent-sandbox other than run, exec and forward: their options, and what each one calls."""

from __future__ import annotations

import argparse
import json
import os
import sys
from functools import partial
from typing import Any

from .._core import emergency_stop
from .._core.platform import Platform
from .._core.proof.driver import verify
from .._engine.reconcile import Reconciler
from .._model.errors import SandboxError, code_of
from .._model.network.settings import planned_settings
from .._model.results import FORMAT_VERSION
from .._state.manifest import Manifest, agent_names, read_host_halt
from .._status import queries
from .._system.user_paths import UserPaths
from . import approvals, audit, display, keys, usage, why
from .context import Ask, Context, Outcome
from .suggestions import suggestion_lines, suggestions

EXAMPLES = """\
examples:
  cd ~/src/app && agent-sandbox run claude    a coding agent, in your checkout
  agent-sandbox-claude --version              the same in one word, for editors
  agent-sandbox run triage --once             the policy's command, with more arguments
  agent-sandbox run --checkout . reviewer     unattended, as in CI; root acts as the folder's owner
  agent-sandbox exec triage -- bash           look around as the agent
  agent-sandbox forward claude 5173           open the agent's dev server in your browser
  agent-sandbox undo                          put the checkout back as it was before the last run
  agent-sandbox allow claude docs.example.com --for 2h
  agent-sandbox key set claude GITHUB_TOKEN --command 'gh auth token'
  agent-sandbox usage claude                  requests and tokens by day, and what is left of its budgets
  agent-sandbox audit --since 2h              who ran what, and what it reached and changed
  agent-sandbox verify                        prove every agent's boundaries
  agent-sandbox stop --all                    end every agent now, and hold new ones, until resume --all
  agent-sandbox logs triage --follow
  agent-sandbox denials triage --suggest
  agent-sandbox why triage api.example.com:443

run and exec end as the command did. A timeout is 124 and their own failures are 125; 126 and 127 mean that the
command cannot be run or was not found. People see their own runs only; verify, logs, stop and resume need root.
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="agent-sandbox",
        description="Runs and checks the AI agents that aiagent.sandbox confines on this host.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, purpose: str, synopsis: str | None = None) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose, usage=synopsis)
        if not synopsis:
            command.add_argument("--json", action="store_true", help="print JSON")
        return command

    add("run", "run an agent's command in its sandbox", "agent-sandbox run [--checkout FOLDER] NAME [ARGUMENT...]")
    exec_usage = "agent-sandbox exec [--checkout FOLDER] NAME -- COMMAND [ARGUMENT...]"
    add("exec", "run any command in an agent's sandbox", exec_usage)
    forward_usage = "agent-sandbox forward NAME PORT[:HOST_PORT]"
    add("forward", "show a port of your running agent at localhost, to you alone, until Ctrl-C", forward_usage)
    held = add("accept", "show what agents wrote to files that tools run by themselves, and put it into effect")
    held.add_argument("paths", nargs="*", metavar="PATH", help="files or folders (default: all in this checkout)")
    instead = held.add_mutually_exclusive_group()
    instead.add_argument("--list", action="store_true", help="only name what is waiting")
    instead.add_argument("--discard", action="store_true", help="drop the agent's versions, and keep yours")
    held.add_argument("-y", "--yes", action="store_true", help="do not ask after showing the diff")
    add("runs", "list the runs in this checkout")
    diff = add("diff", "show what a run changed in this checkout")
    diff.add_argument("--summary", action="store_true", help="name the files, without their changed lines")
    undo = add("undo", "put this checkout's files, index and refs back as they were before a run")
    undo.add_argument("-y", "--yes", action="store_true", help="do not ask before discarding later changes")
    for command in (diff, undo):
        run_help = "a number from `runs` (default: the last run that changed anything)"
        command.add_argument("run", nargs="?", metavar="RUN", help=run_help)
        command.add_argument("paths", nargs="*", metavar="PATH", help="only these files and folders")
    add("list", "list the agents")
    status = add("status", "show agents' state, grants and last proof")
    for command in (status, add("verify", "prove agents' boundaries; exits with 1 unless all hold")):
        command.add_argument("names", nargs="*", metavar="NAME")
    stop = add("stop", "kill agents, cut their network and refuse new starts, until they are resumed")
    stop.add_argument("--reason", default="", metavar="TEXT", help="shown to whoever tries to start them")
    for command in (stop, add("resume", "lift a stop, and start the agents' services")):
        command.add_argument("names", nargs="*", metavar="NAME")
        command.add_argument("--all", action="store_true", help="every agent on this host, and those deployed later")
    logs = add("logs", "show the output of an agent's service or jobs")
    logs.add_argument("name", metavar="NAME")
    logs.add_argument("-n", "--lines", type=int, default=200, help="how many of the last lines (default: 200)")
    logs.add_argument("-f", "--follow", action="store_true", help="go on showing new lines")
    refused = add("denials", "show the hosts and files that an agent was refused")
    refused.add_argument("name", metavar="NAME")
    refused.add_argument("--suggest", action="store_true", help="print the policy that would allow them, as YAML")
    since_help = "such as '2 hours ago' or '2025-01-31 09:00' (default: 7 days ago)"
    refused.add_argument("--since", default="7 days ago", metavar="TIME", help=since_help)
    asked = add("why", "name the rule that decides a host or a path; exits with 1 if it is refused")
    asked.add_argument("name", metavar="NAME")
    asked.add_argument("target", metavar="TARGET", help="a host, HOST:PORT, a URL, 'METHOD URL' or an absolute path")
    approvals.add_options(add("allow", "open a host for your own runs of an agent, if its policy lets you"))
    keys.add_options(add("key", "give an agent your own key, list your keys and logins, or remove one"))
    usage.add_options(add("usage", "show the requests and tokens that agents have used, and their budgets"))
    audit.add_options(add("audit", "show who ran what, and what it reached and changed"))
    return parser


def main(platform: Platform, words: list[str], ask_helper: Ask) -> int:
    ask = partial(queries.answer, platform, viewer=None) if platform.is_root() else ask_helper
    if words == ["_names"]:
        _write(ask(["names"])["names"])
        return 0
    arguments = _parser().parse_args(words)
    try:
        outcome = _run(Context(platform, arguments, ask, ask_helper))
    except (SandboxError, OSError) as error:
        if arguments.json:
            _write_json({"error": str(error), "error_code": code_of(error)})
        raise
    if arguments.json:
        _write_json(outcome.data)
    else:
        _write(["\n".join(outcome.lines).rstrip()])
    return 0 if outcome.succeeded else 1


def data_for(platform: Platform, *words: str) -> dict[str, Any]:
    """Return what a command would print with --json. The caller is root."""
    ask = partial(queries.answer, platform, viewer=None)
    return _run(Context(platform, _parser().parse_args(words), ask, ask)).data


def _run(context: Context) -> Outcome:
    command = context.arguments.command
    if command in FOR_ROOT and not context.platform.is_root():
        remedy = "This needs an elevated prompt." if os.name == "nt" else "This needs root. Run it with sudo."
        raise SandboxError(remedy, "needs-root")
    return {**FOR_PEOPLE, **FOR_ROOT}[command](context)


def _write(lines: list[str]) -> None:
    sys.stdout.buffer.write("".join(f"{line}\n" for line in lines).encode(errors="backslashreplace"))
    sys.stdout.flush()


def _write_json(data: dict[str, Any]) -> None:
    _write([json.dumps({"version": FORMAT_VERSION, **data}, indent=2)])


def _list_or_status(context: Context) -> Outcome:
    is_list = context.arguments.command == "list"
    data = context.ask(["status"] if is_list else ["status", *context.arguments.names])
    approvals.add_states(context, data["agents"])
    lines = (display.list_lines if is_list else display.status_lines)(data["agents"])
    is_undamaged = not any("error" in agent for agent in data["agents"])
    return Outcome(data, lines + display.host_halt_lines(data["host_halt"]), is_undamaged)


def _verify(context: Context) -> Outcome:
    reports = verify(context.platform, context.arguments.names or agent_names())
    return Outcome({"agents": reports}, display.proof_lines(reports), all(report["passed"] for report in reports))


def _stop_or_resume(context: Context) -> Outcome:
    platform, arguments, reconciler = context.platform, context.arguments, Reconciler(check_mode=False)
    if bool(arguments.names) == arguments.all:
        raise SandboxError(f"Say which agents to {arguments.command}: give either their names or --all.", "usage")
    is_stop = arguments.command == "stop"
    if arguments.all:
        if is_stop:
            outcomes, host_error = emergency_stop.stop_all(platform, arguments.reason, reconciler)
        else:
            outcomes, host_error = emergency_stop.resume_all(platform, reconciler)
        if host_error:
            outcomes.append(emergency_stop.outcome("all", False, None, host_error))
    else:
        known = agent_names() if is_stop else emergency_stop.resumable_names()
        wanted = list(dict.fromkeys(arguments.names))
        # One mistyped name must not keep the others running.
        names = [name for name in wanted if name in known]
        if is_stop:
            outcomes = emergency_stop.stop(platform, names, arguments.reason, reconciler)
        else:
            outcomes = emergency_stop.resume(platform, names, reconciler)
        error = f"This host has no such agent. It has: {', '.join(known) or 'none'}."
        for name in wanted:
            if name not in known:
                outcomes.append({**emergency_stop.outcome(name, False, None, error), "error_code": "agent-unknown"})
    host_halt = read_host_halt()
    lines = display.halt_lines(outcomes) + display.host_halt_lines(host_halt)
    return Outcome({"agents": outcomes, "host_halt": host_halt}, lines, not any(each["error"] for each in outcomes))


def _denials(context: Context) -> Outcome:
    name = context.arguments.name
    answer = context.ask(["denials", name, context.arguments.since])
    hosts, files = answer["hosts"], answer["files"]
    approvals.add_commands(planned_settings(answer["plan"]["network"], answer["approvals"]), hosts)
    suggested = suggestions(context.platform, answer["plan"], hosts, files)
    lines = suggestion_lines(name, suggested) if context.arguments.suggest else display.denial_lines(hosts, files)
    return Outcome({"agent": name, "hosts": hosts, "files": files, "suggested": suggested}, lines)


def _why(context: Context) -> Outcome:
    name = context.arguments.name
    answer = context.ask(["plan", name])
    user_paths = answer["home"] and UserPaths(name, answer["plan"]["people"], answer["home"])
    found = why.explain(context.platform, answer["plan"], context.arguments.target, user_paths, answer["approvals"])
    lines = display.table([(found["target"], found["access"], found["rule"])]) + display.approval_advice([found])
    return Outcome({"agent": name, **found}, lines, found["allowed"])


def _accept(context: Context) -> Outcome:
    # Not at the top: the other commands, and every tab completion, do without the code for checkouts.
    from . import accept

    return Outcome(*accept.run(context.arguments, _write))


def _runs_diff_or_undo(context: Context) -> Outcome:
    from .undo_commands import diff, list_runs, undo

    return {"runs": list_runs, "diff": diff, "undo": undo}[context.arguments.command](context)


def _show_logs(context: Context) -> Outcome:
    arguments = context.arguments
    name = Manifest.of_deployed(arguments.name).name
    context.platform.show_logs(name, arguments.lines, arguments.follow, arguments.json)
    raise SystemExit(0)


FOR_PEOPLE = {
    "list": _list_or_status,
    "status": _list_or_status,
    "denials": _denials,
    "usage": usage.show,
    "audit": audit.run,
    "why": _why,
    "accept": _accept,
    "runs": _runs_diff_or_undo,
    "diff": _runs_diff_or_undo,
    "undo": _runs_diff_or_undo,
    "allow": approvals.run,
    "key": keys.run,
}
FOR_ROOT = {"verify": _verify, "logs": _show_logs, "stop": _stop_or_resume, "resume": _stop_or_resume}
