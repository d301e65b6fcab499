"""Asks systemd about units, and stops them."""

from __future__ import annotations

import contextlib
import os
import re
import select
import signal
import time

from ...._model.layout import CGROUP_ROOT
from ...._system.commands import output, run
from ...._system.files import read_text

LAST_SECONDS = 5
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
    """Stop the units that run, reset those that have failed, and end what any of them has left running."""
    states = show(units, "ActiveState", "RefuseManualStop")
    if live := [unit for unit, state in states.items() if state["ActiveState"] != "inactive"]:
        if any(states[unit]["RefuseManualStop"] == "yes" for unit in live):
            # systemd does stop such a unit for another that conflicts with it, and starts that one afterwards.
            relations = [f"--property={relation}={' '.join(live)}" for relation in ("Conflicts", "After")]
            run("systemd-run", "--quiet", "--collect", *relations, "true", check=False)
        # A transient unit may end by itself meanwhile, which systemctl counts as a failure.
        run("systemctl", "stop", "--", *live, check=False)
        run("systemctl", "reset-failed", "--", *live, check=False)
    _end_lingering(units)


def processes_of(unit: str) -> list[int]:
    """Return the pids in a unit of system.slice, whatever its state."""
    try:
        return [int(pid) for pid in read_text(f"{CGROUP_ROOT}/system.slice/{unit}/cgroup.procs").split()]
    except OSError:
        return []


def _end_lingering(units: list[str]) -> None:
    """A gateway or a publisher with open connections outlasts its unit's stop. INT has it save its records and end."""
    lingering = {unit: pids for unit in units if (pids := processes_of(unit))}
    deadline = time.monotonic() + LAST_SECONDS
    with contextlib.ExitStack() as cleanup:
        exits = []
        for pid in (pid for pids in lingering.values() for pid in pids):
            with contextlib.suppress(ProcessLookupError):
                exits.append(pidfd := os.pidfd_open(pid))
                cleanup.callback(os.close, pidfd)
                signal.pidfd_send_signal(pidfd, signal.SIGINT)
        for pidfd in exits:
            select.select([pidfd], [], [], max(0, deadline - time.monotonic()))
    if lingering:
        run("systemctl", "kill", "--signal=KILL", "--", *lingering, check=False)


def failure_cause(*units: str) -> str:
    """Return the units' last lines in the journal, which is the only place where systemd says why one did not start."""
    run("journalctl", "--sync", check=False)
    # Not with --lines, which older versions take to mean the first lines when --since is given.
    options = ["--quiet", "--output=cat", "--since=-1min", *(f"--unit={unit}" for unit in units)]
    lines = output("journalctl", *options, check=False).splitlines()
    return " ".join(dict.fromkeys(line for line in lines[-10:] if not ROUTINE_LINE.search(line)))
