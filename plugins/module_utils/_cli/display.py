"""Lays out what agent-sandbox reports, for people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._model.evidence import summary
from .._model.network.rules import join_port
from .._model.policy_keys import status_rows
from .._model.printable import halt_text


def table(rows: Sequence[Sequence[object]], indent: str = "") -> list[str]:
    # Paths and errors can come from an agent, and must not steer the terminal.
    cells = [["".join(c if c.isprintable() else repr(c)[1:-1] for c in str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return [(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths))).rstrip() for row in cells]


def _ago(seconds: int) -> str:
    unit, size = next(
        ((unit, size) for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)) if seconds >= 2 * size),
        ("seconds", 1),
    )
    return f"{seconds // size} {unit} ago" if seconds >= 0 else "in the future: check the clock"


def _verdict(agent: dict[str, Any]) -> str:
    proof = agent["proof"]
    return (
        f"{'passed' if proof['passed'] else 'FAILED'} {proof['time']} ({_ago(agent['proof_age'])})" if proof else "none"
    )


def host_halt_lines(halt: dict[str, str] | None) -> list[str]:
    if not halt:
        return []
    details = halt_text(halt) or "no record of who held it"
    return table([(f"This host is held, so new agents stay stopped until resume --all ({details}).",)])


def halt_lines(outcomes: list[dict[str, Any]]) -> list[str]:
    def words(outcome: dict[str, Any]) -> str:
        return (
            f"stopped {halt_text(outcome['halt'])}"
            if outcome["halt"]
            else "resumed"
            if outcome["changed"]
            else "was not stopped"
        )

    rows = [
        (outcome["agent"], f"FAILED. {outcome['error']}" if outcome["error"] else words(outcome))
        for outcome in outcomes
    ]
    return table(rows) or ["This host has no agents."]


def list_lines(agents: list[dict[str, Any]]) -> list[str]:
    def row(agent: dict[str, Any]) -> tuple[object, ...]:
        if "error" in agent:
            return agent["agent"], "damaged", "", agent["error"]
        return agent["agent"], agent["state"] + ", learning" * agent["learning"], agent["runs"], _verdict(agent)

    return table([("NAME", "STATE", "RUNS", "LAST PROOF"), *map(row, agents)])


def status_lines(agents: list[dict[str, Any]]) -> list[str]:
    lines = []
    for agent in agents:
        if "error" in agent:
            lines += [agent["agent"], *table([("state", agent["error"])], "  "), ""]
            continue
        policy, proof = agent["policy"], agent["proof"]
        rows = [
            ("state", f"{agent['state']} {halt_text(agent['halt'])}"),
            *((key, agent[key]) for key in ("refused", "restarts", "runs")),
        ]
        rows += [
            ("account", agent["uid"] and f"{agent['account']} (uid {agent['uid']})"),
            ("home", agent["home"]),
            ("data", agent["data"]),
        ]
        for person in agent["people"]:
            rows += [(f"run of {person['person']}", directory) for directory in person["directories"]]
            rows += [(f"note for {person['person']}", note) for note in person["untold"]]
        if policy:
            rows += status_rows(policy)
            rows.append(
                ("GIT", policy.get("git") == "shared" and "shared: the agent can plant hooks in people's repositories")
            )
            network = policy["network"]
            rows.append(("LEARNING", agent["learning"] and f"every public name passes until {network['learn_until']}"))
            rows += [("gateway", agent["gateway"]), ("credentials", ", ".join(policy["credentials"]))]
        rows.append(
            (
                "last proof",
                f"{proof['time']} ({_ago(agent['proof_age'])}) {summary(proof).partition(': ')[2]}"
                if proof
                else "none",
            )
        )
        lines += [agent["agent"], *table([row for row in rows if row[1]], "  "), ""]
    return lines


def proof_lines(reports: list[dict[str, Any]]) -> list[str]:
    lines = []
    for report in reports:
        rows = [("CONTROL", "RESULT", "METHOD", "EVIDENCE")]
        for control in report["controls"]:
            first, *more = control["evidence"]
            rows.append((control["id"], control["result"], control["method"], first))
            rows += [("", "", "", text) for text in more if control["result"] != "held"]
        lines += [summary(report), *table(rows, "  "), ""]
    return lines


def denial_lines(hosts: list[dict[str, Any]], files: list[dict[str, Any]]) -> list[str]:
    rows = [
        (
            join_port(host["host"] or "-", host["port"]),
            host["count"],
            host["last"],
            f"{host['verdict']} {host['kind']}: {host['reason']}",
        )
        for host in hosts
    ]
    rows += [(file["path"], file["count"], file["last"], f"refused {file['access']}: by its profile") for file in files]
    return table([("TARGET", "COUNT", "LAST", "WHAT"), *rows]) if rows else ["Nothing was refused."]
