"""Asks systemd about units, and stops them."""

from __future__ import annotations

import re

from ...._system.commands import output, run

ROUTINE_LINE = re.compile(r"^(Start|Stopp|Finished|Listening|Closed|\{)|: (Deactivated|Scheduled restart|Consumed)")


def show(units: list[str], *properties: str) -> dict[str, dict[str, str]]:
    """Return these properties for each unit, with one call of systemctl."""
    if not units:
        return {}
    blocks = output("systemctl", "show", f"--property=Id,{','.join(properties)}", "--", *units).strip().split("\n\n")
    return {unit: dict(line.partition("=")[::2] for line in block.splitlines()) for unit, block in zip(units, blocks)}


def loaded_units(*patterns: str) -> list[str]:
    lines = output("systemctl", "list-units", "--all", "--plain", "--no-legend", "--full", "--", *patterns).splitlines()
    return [line.split()[0] for line in lines]


def stop(units: list[str]) -> None:
    """Stop the units that run, and reset those that have failed."""
    states = {unit: state["ActiveState"] for unit, state in show(units, "ActiveState").items()}
    if live := [unit for unit, state in states.items() if state != "inactive"]:
        # A transient unit may end by itself meanwhile, which systemctl counts as a failure.
        run("systemctl", "stop", "--", *live, check=False)
        run("systemctl", "reset-failed", "--", *live, check=False)


def failure_cause(*units: str) -> str:
    """Return the units' last lines in the journal, which is the only place where systemd says why one did not start."""
    run("journalctl", "--sync", check=False)
    # Not with --lines, which older versions take to mean the first lines when --since is given.
    options = ["--quiet", "--output=cat", "--since=-1min", *(f"--unit={unit}" for unit in units)]
    lines = output("journalctl", *options, check=False).splitlines()
    return " ".join(dict.fromkeys(line for line in lines[-10:] if not ROUTINE_LINE.search(line)))
