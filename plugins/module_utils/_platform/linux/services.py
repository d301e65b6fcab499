"""Starts agents' services under systemd, and measures how busy they are."""

from __future__ import annotations

import time

from ..._model import layout
from ..._model.layout import CGROUP_ROOT
from ..._state.service_record import admission_record, record_path
from ..._system.commands import run
from ..._system.files import read_text, unlink
from .privileged import systemd
from .privileged.running import ProcessSnapshot
from .privileged.sandbox import START_SECONDS
from .privileged.systemd import failure_cause


def processor_seconds(name: str) -> float:
    """Read the agent's slice, since a container's processes need not be in the service's own cgroup."""
    try:
        lines = read_text(f"{CGROUP_ROOT}{layout.slice_cgroup(name)}/cpu.stat").splitlines()
    except OSError:
        return 0
    counters = dict(line.split() for line in lines)
    return int(counters.get("usage_usec", 0)) / 1e6


def restart_services(names: list[str]) -> dict[str, str]:
    """Return the cause for each service that did not start."""
    if not names:
        return {}
    units = [layout.service_unit(name) for name in names]
    systemd.stop(units)
    for name in names:
        unlink(record_path(name))
    run("systemctl", "start", "--", *units, check=False)
    deadline = time.monotonic() + START_SECONDS
    return {name: cause for name in names if (cause := _await_admission(name, deadline))}


def _await_admission(name: str, deadline: float) -> str | None:
    polls = 0
    while not (record := admission_record(name)):
        polls += 1
        time.sleep(0.01)
        # A sandbox that dies before it reaches the launcher leaves no record.
        has_ended = polls % 100 == 0 and ProcessSnapshot([name]).service(name).state not in ("running", "starting")
        if (has_ended and not admission_record(name)) or time.monotonic() > deadline:
            return failure_cause(layout.service_unit(name)) or "it never reached the launcher."
    return record.get("refused")
