"""Formats agent-sandbox's reports as text for a terminal."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence

from .._model import jobs
from .._model.approvals import site_text
from .._model.evidence import summary
from .._model.network.push_rules import push_summary
from .._model.network.rules import join_port
from .._model.network.targets import request_text
from .._model.policy_keys import status_rows
from .._model.printable import halt_text, printable
from .._model.reports import AgentStatus, ApprovalStatus, Denial, Explanation, StopOutcome
from .._model.results import TIME_FORMAT, Halt, Report
from .._model.usage import budget_summary

SERVICE = "the service and root"
MOST_CERTIFICATES = 4


def table(rows: Sequence[Sequence[object]], indent: str = "") -> list[str]:
    # Paths and errors can come from an agent, and must not control the terminal.
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return [(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths))).rstrip() for row in cells]


def _ago(seconds: int) -> str:
    if seconds < 0:
        return "in the future: check the clock"
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit} ago"
    return f"{seconds} seconds ago"


def _proof_time(agent: AgentStatus, proof: Report) -> str:
    return f"{proof['time']} ({_ago(agent['proof_age'] or 0)})"


def host_halt_lines(halt: Halt | None) -> list[str]:
    if not halt:
        return []
    details = printable(halt_text(halt)) or "no record of who held it"
    return [f"This host is held, so new agents stay stopped until resume --all ({details})."]


def halt_lines(outcomes: list[StopOutcome]) -> list[str]:
    def describe(outcome: StopOutcome) -> str:
        if outcome["error"]:
            return f"FAILED. {outcome['error']}"
        if outcome["halt"]:
            return f"stopped {halt_text(outcome['halt'])}"
        return "resumed" if outcome["changed"] else "was not stopped"

    return table([(outcome["agent"], describe(outcome)) for outcome in outcomes]) or ["This host has no agents."]


def list_lines(agents: list[AgentStatus]) -> list[str]:
    def row(agent: AgentStatus) -> tuple[object, ...]:
        if "error" in agent:
            return agent["agent"], "damaged", "", agent["error"], "", ""
        state, proof = f"{agent['state']}, learning" if agent["learning"] else agent["state"], agent["proof"]
        verdict = f"{'passed' if proof['passed'] else 'FAILED'} {_proof_time(agent, proof)}" if proof else "none"
        return agent["agent"], state, agent["runs"], verdict, *_job_cells(agent.get("job"))

    rows = [("NAME", "STATE", "RUNS", "LAST PROOF", "LAST JOB", "NEXT JOB"), *map(row, agents)]
    return table(rows if any(agent.get("job") for agent in agents) else [each[:-2] for each in rows])


def _job_cells(job: jobs.JobStatus | None) -> tuple[str, str]:
    if not job:
        return "", ""
    outcome = job["last"]["outcome"] if job["last"] else "none"
    upcoming = "running now" if job["running_since"] else jobs.next_text(job)
    return outcome if outcome in ("succeeded", "none") else outcome.upper(), upcoming


def status_lines(agents: list[AgentStatus]) -> list[str]:
    lines = []
    for agent in agents:
        rows = [("state", agent["error"])] if "error" in agent else [row for row in _status_rows(agent) if row[1]]
        lines += [agent["agent"], *table(rows, "  "), ""]
    return lines


def _job_rows(job: jobs.JobStatus | None) -> list[tuple[str, str]]:
    if not job:
        return []
    last = job["last"]
    label = "LAST JOB" if last and last["outcome"] != "succeeded" else "last job"
    return [(label, jobs.result_text(last) if last else "none"), ("next job", jobs.next_text(job))]


def _status_rows(agent: AgentStatus) -> Iterator[tuple[str, object]]:
    yield "state", f"{agent['state']} {halt_text(agent['halt'])}"
    yield from (("refused", agent["refused"]), ("restarts", agent["restarts"]), ("runs", agent["runs"]))
    proof = agent["proof"]
    yield "last proof", f"{_proof_time(agent, proof)} {summary(proof).partition(': ')[2]}" if proof else "none"
    yield from _job_rows(agent.get("job"))
    if agent["uid"]:
        yield "account", f"{agent['account']} (uid {agent['uid']})"
    yield from (("home", agent["home"]), ("data", agent["data"]))
    for person in agent["people"]:
        yield from ((f"run of {person['person']}", directory) for directory in person["directories"])
        yield from ((f"note for {person['person']}", note) for note in person["untold"])
    if policy := agent["policy"]:
        yield from status_rows(policy)
        if policy.get("git") == "shared":
            yield "GIT", "shared: the agent can plant hooks in people's repositories"
        if agent["learning"]:
            yield "LEARNING", f"every public name passes until {policy['network']['learn_until']}"
        yield from (("gateway", agent["gateway"]), ("credentials", ", ".join(policy["credentials"])))
        for variable, credential in policy["credentials"].items():
            if "budget" in credential:
                yield "budget", f"{variable} allows {budget_summary(credential['budget'])}"
            if "push" in credential:
                yield "push", f"{variable} allows {push_summary(credential['push'])}"
        for name, login in policy.get("logins", {}).items():
            yield "login", f"{name} is kept by the gateway"
            if login.get("budget"):
                yield "budget", f"{name} allows {budget_summary(login['budget'])}"
    for each in agent["approvals"]:
        if each["state"] == "active":
            site = site_text(each["host"], each["port"])
            yield "approved", f"{site} for {each['person'] or SERVICE}, {approval_end(each['until'])}"
    yield from certificate_rows(agent["certificates"])


def certificate_rows(expiry_by_host: Mapping[str, float]) -> list[tuple[str, str]]:
    """A preset can open a dozen hosts. Of so many, only the next to expire is named."""

    def text(host: str) -> str:
        return f"{host} until {time.strftime('%Y-%m-%d', time.gmtime(expiry_by_host[host]))}"

    hosts = sorted(expiry_by_host)
    if len(hosts) <= MOST_CERTIFICATES:
        return [("certificate", text(host)) for host in hosts]
    first = min(hosts, key=expiry_by_host.__getitem__)
    return [("certificates", f"{text(first)}, and {len(hosts) - 1} more that last at least as long")]


def proof_lines(reports: list[Report]) -> list[str]:
    lines = []
    for report in reports:
        rows = [("CONTROL", "RESULT", "METHOD", "EVIDENCE")]
        for control in report["controls"]:
            first, *more = control["evidence"]
            rows.append((control["id"], control["result"], control["method"], first))
            rows += [("", "", "", text) for text in more if control["result"] != "held"]
        lines += [summary(report), *table(rows, "  "), ""]
    return lines


def denial_lines(hosts: list[Denial], files: list[Denial]) -> list[str]:
    rows = []
    for host in hosts:
        what = f"{host['verdict']} {host['kind']}: {host['reason']}"
        name, port, request = host["host"] or "-", host["port"], host.get("request")
        target = request_text(name, port, request["method"], request["path"]) if request else join_port(name, port)
        rows.append((target, host["count"], host["last"], what))
    rows += [(file["path"], file["count"], file["last"], f"refused {file['access']}: by its profile") for file in files]
    if not rows:
        return ["Nothing was refused."]
    return table([("TARGET", "COUNT", "LAST", "WHAT"), *rows]) + approval_advice(hosts)


def approval_advice(refusals: Sequence[Denial | Explanation]) -> list[str]:
    commands = dict.fromkeys(each["approve"] for each in refusals if "approve" in each)
    return [f"To approve: {command}" for command in commands]


def _time(seconds: int) -> str:
    return time.strftime(TIME_FORMAT, time.gmtime(seconds))


def approval_end(until: int | None) -> str:
    return f"until {_time(until)}" if until else "until it is revoked"


def approval_lines(approvals: list[ApprovalStatus]) -> list[str]:
    """Those in force come first, and then the latest."""
    rows = []
    for each in sorted(approvals, key=lambda each: (each["state"] != "active", -each["last"])):
        state = f"active {approval_end(each['until'])}" if each["state"] == "active" else each["state"]
        site = site_text(each["host"], each["port"])
        rows.append((site, each["person"] or SERVICE, each["count"], _time(each["last"]), state))
    return table([("HOST", "PERSON", "TIMES", "LAST APPROVED", "STATE"), *rows]) if rows else ["Nothing is approved."]
