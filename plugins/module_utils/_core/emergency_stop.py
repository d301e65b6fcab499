"""The emergency stop: it writes a marker file that every start looks for, and then kills all that runs.

The marker comes first. A start looks for it once its process exists, so it either finds the marker or is killed.

A stop of all agents also holds the host: each agent that is first deployed afterwards gets a marker too.
"""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import time
from typing import Any

from .._engine.reconcile import Change, Reconciler
from .._model import layout
from .._model.errors import SandboxError
from .._model.host import HOST
from .._model.reports import StopOutcome
from .._model.resources import ResourceSpec
from .._model.results import TIME_FORMAT, Halt
from .._model.selection import parse_names, select
from .._state.audit import record_events
from .._state.manifest import (
    HOST_HALT_FILE,
    Manifest,
    agent_names,
    host_lock,
    read_halt,
    read_halt_file,
    read_host_halt,
)
from .._state.state_file import write_record
from .._system.files import make_folders, sync_folder, unlink
from .administrator import administrator
from .platform import Platform
from .removal import known_names

LONGEST_REASON = 500


def stop(platform: Platform, names: list[str], reason: str, reconciler: Reconciler) -> list[StopOutcome]:
    """Stop these agents. This takes no lock and reads no manifest, so neither a deploy nor damage can delay it."""
    newly_stopped, errors = [name for name in names if not read_halt(name)], {}
    changed = [name for name in names if name in newly_stopped or platform.has_processes(name)]
    record = _new_record(reason)
    if not reconciler.check_mode:
        for name in names:
            try:
                _create_marker(layout.halt_file(name))
            except OSError as error:
                errors[name] = f"Its processes were ended, but new starts are NOT refused: {error}"
        errors.update(platform.kill_agents(names))
        for name in names:
            if name in newly_stopped:
                _write_marker(layout.halt_file(name), record)
            else:
                _add_reason(layout.halt_file(name), reason)
    if not reconciler.check_mode:
        record_events("stop", {name: {"by": record["by"], "reason": record["reason"]} for name in changed})
    for name in changed:
        before = "startable" if name in newly_stopped else "running"
        reconciler.changes.append(Change(f"agent {name}", {"state": before}, {"state": "halted"}))
    return [outcome(name, name in changed, read_halt(name) or record, errors.get(name)) for name in names]


def stop_all(platform: Platform, reason: str, reconciler: Reconciler) -> tuple[list[StopOutcome], str | None]:
    """Hold the host and stop every agent. Return the agents' outcomes, and the error if the host cannot be held."""
    is_new, error = not read_host_halt(), None
    if not reconciler.check_mode:
        try:
            _create_marker(HOST_HALT_FILE)
        except OSError as cause:
            error = f"The host is NOT held, so an agent that is deployed later would start: {cause}"
    outcomes = stop(platform, agent_names(), reason, reconciler)
    if not is_new and not reconciler.check_mode:
        _add_reason(HOST_HALT_FILE, reason)
    if is_new and not error:
        if not reconciler.check_mode:
            _write_marker(HOST_HALT_FILE, _new_record(reason))
        reconciler.changes.append(Change("host", {"new agents": "start"}, {"new agents": "halted"}))
    return outcomes, error


def outcome(name: str, changed: bool, halt: Halt | None, error: str | None) -> StopOutcome:
    return {"agent": name, "changed": changed, "halt": halt, "error": error, "error_code": "failed" if error else None}


def _new_record(reason: str) -> Halt:
    now = time.strftime(TIME_FORMAT, time.gmtime())
    return {"time": now, "by": administrator(), "reason": reason[:LONGEST_REASON], "later_reason": ""}


def _create_marker(path: str) -> None:
    make_folders(os.path.dirname(path))
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    os.utime(path)


def _write_marker(path: str, record: Halt) -> None:
    # On a full disk the marker stays empty, which still counts.
    with contextlib.suppress(OSError):
        write_record(path, record)
    with contextlib.suppress(OSError):
        sync_folder(os.path.dirname(path))


def _add_reason(path: str, reason: str) -> None:
    """Record the reason of a second stop. A playbook that lifts its own stop can then leave the agent stopped."""
    halt, reason = read_halt_file(path), reason[:LONGEST_REASON]
    if halt and reason != halt["reason"] and not halt["later_reason"]:
        _write_marker(path, {**halt, "later_reason": reason or "No reason was given."})


def _marker_time(path: str) -> int | None:
    with contextlib.suppress(FileNotFoundError):
        return os.lstat(path).st_mtime_ns
    return None


def resumable_names() -> list[str]:
    """Return the deployed agents, and the removed ones whose stop was kept with their data."""
    return sorted({*agent_names(), *filter(read_halt, known_names())})


def resume(platform: Platform, names: list[str], reconciler: Reconciler) -> list[StopOutcome]:
    marked = {name: when for name in names if (when := _marker_time(layout.halt_file(name)))}
    errors: dict[str, str] = {}
    lifted, services = [], []
    with host_lock(needed=bool(marked) and not reconciler.check_mode):
        for name, when in marked.items():
            try:
                manifest = Manifest(name)
                if _marker_time(layout.halt_file(name)) not in (when, None):
                    raise SandboxError("It was stopped again while this waited for a deploy, and stays stopped.")
                lifted.append(name)
                if not reconciler.check_mode:
                    unlink(layout.halt_file(name))
                    plan = manifest.current
                    if plan and plan["service"]:
                        services.append(name)
                    _restore_resources(platform, plan["activate"] if plan else [])
            except (SandboxError, OSError) as error:
                errors[name] = str(error)
        for name, cause in platform.restart_services(services).items():
            errors[name] = f"The stop is lifted, but its service did not start: {cause}"
    if not reconciler.check_mode:
        record_events("resume", {name: {"by": administrator()} for name in lifted})
    reconciler.changes += [Change(f"agent {name}", {"state": "halted"}, {"state": "startable"}) for name in lifted]
    halts = {name: None if name in lifted else read_halt(name) for name in names}
    return [outcome(name, name in lifted, halts[name], errors.get(name)) for name in names]


def resume_all(platform: Platform, reconciler: Reconciler) -> tuple[list[StopOutcome], str | None]:
    """Resume every agent and release the host. Return the agents' outcomes, and the error if the host stays held."""
    held_at = _marker_time(HOST_HALT_FILE)
    outcomes = resume(platform, resumable_names(), reconciler)
    if _marker_time(HOST_HALT_FILE) not in (held_at, None):
        return outcomes, "The host was stopped again while this ran, and stays held."
    if held_at is not None:
        if not reconciler.check_mode:
            unlink(HOST_HALT_FILE)
        reconciler.changes.append(Change("host", {"new agents": "halted"}, {"new agents": "start"}))
    return outcomes, None


def _restore_resources(platform: Platform, specs: list[ResourceSpec]) -> None:
    """Start again the resources that a stop keeps off. They name the marker in `unless`."""
    builder, reconciler = platform.new_builder(), Reconciler(check_mode=False)
    for spec in specs:
        if "unless" in spec:
            reconciler.ensure(builder.build(spec))


def stop_agents(platform: Platform, only: object, reason: object, reconciler: Reconciler) -> dict[str, Any]:
    text = "" if reason is None else str(reason)
    names, notices = select(only, agent_names())
    if parse_names(only) is None:
        outcomes, host_error = stop_all(platform, text, reconciler)
    else:
        outcomes, host_error = stop(platform, names, text, reconciler), None
    if names and not _program_has_stop():
        done = "would be" if reconciler.check_mode else "were"
        program_error = (
            f"The agents' processes {done} ended, but new starts are NOT refused, because the installed agent-sandbox "
            "is too old or damaged. Deploy to this host. The stop then holds."
        )
        host_error = f"{host_error}\n{program_error}" if host_error else program_error
    return _module_result(outcomes, host_error, notices)


def _program_has_stop() -> bool:
    """Return True if the installed program, which is what refuses new starts, knows emergency stops."""
    argv = [sys.executable, "-IS", HOST.program, "stop", "--help"]
    return subprocess.run(argv, capture_output=True, check=False).returncode == 0


def resume_agents(platform: Platform, only: object, reconciler: Reconciler) -> dict[str, Any]:
    if parse_names(only) is None:
        return _module_result(*resume_all(platform, reconciler), [])
    names, notices = select(only, resumable_names())
    return _module_result(resume(platform, names, reconciler), None, notices)


def _module_result(outcomes: list[StopOutcome], host_error: str | None, notices: list[str]) -> dict[str, Any]:
    agents = {each["agent"]: {"halt": each["halt"]} for each in outcomes}
    result: dict[str, Any] = {"agents": agents, "host_halt": read_host_halt(), "notices": notices}
    errors = [f"{each['agent']}: {each['error']}" for each in outcomes if each["error"]]
    if host_error:
        errors.append(host_error)
    if errors:
        result.update(failed=True, error_code="failed", msg="\n".join(errors))
    return result
