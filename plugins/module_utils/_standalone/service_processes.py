"""Restarts a service, and reads back from the kernel whether its processes are confined as the drop-in says."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from typing import NamedTuple

from .._model.errors import SandboxError
from .._model.paths import is_within
from .._platform.linux.privileged import systemd
from .._platform.linux.privileged.confinement_check import check_isolation
from .._system.commands import error_output, run
from .._system.files import read_text
from .._system.linux.processes import Process

# systemd counts a service of these types as started before its program has done anything.
TYPES_WITHOUT_READINESS = ("simple", "exec", "idle")
WATCH_SECONDS, EXEC_SECONDS, POLL_SECONDS = 2, 30, 0.1


class Expected(NamedTuple):
    """The properties of a process that was started under the current drop-in."""

    # An empty mount that is named after the drop-in's settings.
    marker: str
    uid: int | None
    has_own_network: bool


def unconfined_process(unit: str, expected: Expected) -> str | None:
    """Describe a process of the service that is not confined as expected, if there is one."""
    for pid in _service_pids(unit):
        # A process may end while it is read, and then has no namespaces either.
        with contextlib.suppress(OSError):
            problem = None if _is_systemd(pid) else next(_problems(Process(pid), expected), None)
            if problem and os.path.exists(f"/proc/{pid}/ns/mnt"):
                return f"process {pid} {problem}"
    return None


def _problems(process: Process, expected: Expected) -> Iterator[str]:
    if not any(mount.path == expected.marker for mount in process.mounts):
        yield "was not started under the current settings"
    if {int(uid) for uid in process.status["Uid"]} != {expected.uid}:
        yield f"runs as uid {process.status['Uid'][1]}"
    if expected.has_own_network and not process.has_own("ns/net"):
        yield "is in the host's network"
    yield from (f"fails a check ({check})" for check in check_isolation(process) if not check.holds)


def _service_pids(unit: str) -> Iterator[int]:
    state = _show(unit, "ControlGroup", "ControlPID", "MainPID")
    if state["ControlPID"] != "0":
        # A command such as ExecReload=+... is running, and is allowed to be unconfined.
        yield from filter(None, [int(state["MainPID"])])
    elif state["ControlGroup"]:
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                groups = [line.split(":", 2)[2] for line in read_text(f"/proc/{name}/cgroup").splitlines()]
                if any(is_within(group, state["ControlGroup"]) for group in groups):
                    yield int(name)


def _is_systemd(pid: int) -> bool:
    """Return True for a child of systemd that has not yet become the service's program."""
    try:
        return os.path.basename(os.readlink(f"/proc/{pid}/exe")).split()[0] in ("systemd", "systemd-executor")
    except OSError:
        return False


def _show(unit: str, *properties: str) -> dict[str, str]:
    return systemd.show([unit], *properties)[unit]


def restart(unit: str) -> None:
    """Restart the service if it runs. Fail if it does not start, or fails right after its start."""
    done = run("systemctl", "try-restart", "--", unit, check=False)
    if cause := error_output(done) if done.returncode else _early_failure(unit):
        remedy = f"See journalctl -u {unit}, and grant what it lacks"
        raise SandboxError(f"{unit} does not start with its new settings. {remedy}. {cause}")


def _early_failure(unit: str) -> str | None:
    first = _show(unit, "Type", "InvocationID", "MainPID")
    deadline = time.monotonic() + EXEC_SECONDS
    while _is_systemd(int(first["MainPID"])) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    deadline = time.monotonic() + (WATCH_SECONDS if first["Type"] in TYPES_WITHOUT_READINESS else 0)
    while True:
        state = _show(unit, "Result", "InvocationID", "ExecMainStatus")
        if state["Result"] != "success":
            return f"It ended with {state['Result']} (status {state['ExecMainStatus']})."
        if state["InvocationID"] not in ("", first["InvocationID"]):
            return "It ended, and systemd started it again."
        if time.monotonic() >= deadline:
            return None
        time.sleep(POLL_SECONDS)
