"""Talks to systemd, and keeps unit files."""

from __future__ import annotations

import re

from ...._system.commands import output, run


def show(units: list[str], *properties: str) -> dict[str, dict[str, str]]:
    """The properties of many units, in one call."""
    if not units:
        return {}
    blocks = output("systemctl", "show", f"--property=Id,{','.join(properties)}", "--", *units).strip().split("\n\n")
    return {unit: dict(line.partition("=")[::2] for line in block.splitlines()) for unit, block in zip(units, blocks)}


def loaded_units(*patterns: str) -> list[str]:
    lines = output("systemctl", "list-units", "--all", "--plain", "--no-legend", "--full", "--", *patterns).splitlines()
    return [line.split()[0] for line in lines]


def stop(units: list[str]) -> None:
    """Stops those that run, and forgets those that failed."""
    states = {unit: state["ActiveState"] for unit, state in show(units, "ActiveState").items()}
    if live := [unit for unit, state in states.items() if state != "inactive"]:
        # A transient unit may end by itself meanwhile, which systemctl counts as a failure.
        run("systemctl", "stop", "--", *live, check=False)
        run("systemctl", "reset-failed", "--", *live, check=False)


ROUTINE_LINE = re.compile(r"^(Start|Stopp|Finished|Listening|Closed|\{)|: (Deactivated|Scheduled restart|Consumed)")


def failure_cause(*units: str) -> str:
    """Why a unit did not start. systemd tells only the journal."""
    run("journalctl", "--sync", check=False)
    # Older versions take --lines beside --since for the first lines, not the last.
    lines = output(
        "journalctl", "--quiet", "--output=cat", "--since=-1min", *(f"--unit={unit}" for unit in units), check=False
    ).splitlines()
    return " ".join(dict.fromkeys(line for line in lines[-10:] if not ROUTINE_LINE.search(line)))
