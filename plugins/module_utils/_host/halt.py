"""The emergency stop: a marker that every start looks for, and the end of everything that runs.

The marker comes first. A start looks for it once its process exists, so it either finds the marker or is killed.

A stop of all agents also holds the host: each agent that is first deployed afterwards gets a marker too.
"""

from __future__ import annotations

import contextlib
import getpass
import os
import time
from typing import Any

from .._engine.errors import SandboxError
from .._engine.files import make_folders, sync_folder, unlink
from .._engine.reconcile import Change, Reconciler
from . import layout, program
from .ledger import write_record
from .manifest import HOST_HALT_FILE, TIME_FORMAT, Manifest, agent_names, host_lock, read_halt, read_halt_file, read_host_halt
from .platforms import mechanism
from .removal import known_names
from .resources import Builder
from .selection import parse_names, select

Outcome = dict[str, Any]

LONGEST_REASON = 500


def stop(names: list[str], reason: str, reconciler: Reconciler) -> list[Outcome]:
    """Takes no lock and needs no manifest, so that neither a deploy nor damage can hold it up."""
    fresh, errors = [name for name in names if not read_halt(name)], {}
    changed = [name for name in names if name in fresh or mechanism().has_processes(name)]
    record = _new_record(reason)
    if not reconciler.check_mode:
        for name in names:
            try:
                _mark(layout.halt_file(name))
            except OSError as error:
                errors[name] = f"Its processes were ended, but new starts are NOT refused: {error}"
        errors.update(mechanism().end_at_once(names))
        for name in names:
            if name in fresh:
                _fill_marker(layout.halt_file(name), record)
            else:
                _add_reason(layout.halt_file(name), reason)
    reconciler.changes += [Change(f"agent {name}", {"state": "startable" if name in fresh else "running"}, {"state": "halted"}) for name in changed]
    return [{"agent": name, "changed": name in changed, "halt": read_halt(name) or record, "error": errors.get(name)} for name in names]


def stop_all(reason: str, reconciler: Reconciler) -> tuple[list[Outcome], str | None]:
    """Hold the host and stop every agent. Return the agents' outcomes, and the error if the host cannot be held."""
    is_fresh, error = not read_host_halt(), None
    if not reconciler.check_mode:
        try:
            _mark(HOST_HALT_FILE)
        except OSError as cause:
            error = f"The host is NOT held, so an agent that is deployed later would start: {cause}"
    outcomes = stop(agent_names(), reason, reconciler)
    if not is_fresh and not reconciler.check_mode:
        _add_reason(HOST_HALT_FILE, reason)
    if is_fresh and not error:
        if not reconciler.check_mode:
            _fill_marker(HOST_HALT_FILE, _new_record(reason))
        reconciler.changes.append(Change("host", {"new agents": "start"}, {"new agents": "halted"}))
    return outcomes, error


def _new_record(reason: str) -> dict[str, str]:
    return {"time": time.strftime(TIME_FORMAT, time.gmtime()), "by": _caller(), "reason": reason[:LONGEST_REASON], "later_reason": ""}


def _caller() -> str:
    with contextlib.suppress(KeyError, OSError):
        return os.environ.get("SUDO_USER") or getpass.getuser()
    return ""


def _mark(path: str) -> None:
    make_folders(os.path.dirname(path))
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    os.utime(path)


def _fill_marker(path: str, record: dict[str, str]) -> None:
    # On a full disk the empty marker has to do.
    with contextlib.suppress(OSError):
        write_record(path, record)
    with contextlib.suppress(OSError):
        sync_folder(os.path.dirname(path))


def _add_reason(path: str, reason: str) -> None:
    """Record a second stop for another reason, so that whatever lifts the first by itself can leave the agent stopped."""
    halt, reason = read_halt_file(path), reason[:LONGEST_REASON]
    if halt and reason != halt["reason"] and not halt["later_reason"]:
        _fill_marker(path, {**halt, "later_reason": reason or "No reason was given."})


def _last_marked(path: str) -> int | None:
    with contextlib.suppress(FileNotFoundError):
        return os.lstat(path).st_mtime_ns
    return None


def resumable_names() -> list[str]:
    """A removed agent's stop stays with its data."""
    return sorted({*agent_names(), *filter(read_halt, known_names())})


def resume(names: list[str], reconciler: Reconciler) -> list[Outcome]:
    marked = {name: when for name in names if (when := _last_marked(layout.halt_file(name)))}
    errors: dict[str, str] = {}
    lifted, services = [], []
    with host_lock(needed=bool(marked) and not reconciler.check_mode):
        for name, when in marked.items():
            try:
                manifest = Manifest(name)
                if _last_marked(layout.halt_file(name)) not in (when, None):
                    raise SandboxError("It was stopped again while this waited for a deploy or a proof, and stays stopped.")
                lifted.append(name)
                if not reconciler.check_mode:
                    manifest.reinstate()
                    unlink(layout.halt_file(name))
                    plan = manifest.current
                    services += [name] if plan and plan["service"] else []
                    _reopen(plan["activate"] if plan else [])
            except (SandboxError, OSError) as error:
                errors[name] = str(error)
        for name, cause in mechanism().restart_services(services).items():
            errors[name] = f"The stop is lifted, but its service did not start: {cause}"
    reconciler.changes += [Change(f"agent {name}", {"state": "halted"}, {"state": "startable"}) for name in lifted]
    halts = {name: None if name in lifted else read_halt(name) for name in names}
    return [{"agent": name, "changed": name in lifted, "halt": halts[name], "error": errors.get(name)} for name in names]


def resume_all(reconciler: Reconciler) -> tuple[list[Outcome], str | None]:
    """Resume every agent and release the host. Return the agents' outcomes, and the error if the host stays held."""
    held_at = _last_marked(HOST_HALT_FILE)
    outcomes = resume(resumable_names(), reconciler)
    if _last_marked(HOST_HALT_FILE) not in (held_at, None):
        return outcomes, "The host was stopped again while this ran, and stays held."
    if held_at is not None:
        if not reconciler.check_mode:
            unlink(HOST_HALT_FILE)
        reconciler.changes.append(Change("host", {"new agents": "halted"}, {"new agents": "start"}))
    return outcomes, None


def _reopen(specs: list[dict[str, Any]]) -> None:
    """What a stop keeps shut names the marker in `unless`, except in the plans of release 0.1.0."""
    builder, reconciler = Builder(), Reconciler(check_mode=False)
    for spec in specs:
        if "unless" in spec or spec["kind"] == "listening":
            reconciler.ensure(builder.build(spec))


def stop_agents(only: object, reason: object, reconciler: Reconciler) -> dict[str, Any]:
    text = "" if reason is None else str(reason)
    names, notices = select(only, agent_names())
    if parse_names(only) is None:
        outcomes, host_error = stop_all(text, reconciler)
    else:
        outcomes, host_error = stop(names, text, reconciler), None
    if names and program.predates(__name__) and not reconciler.check_mode:
        # The one refusal that such a launcher knows. A deploy brings a newer one, which finds the marker.
        for name in names:
            Manifest(name).withdraw()
        mechanism().end_at_once(names)
        notices.append("An earlier release deployed this host. Until its next deploy, it shows stopped agents as unproved.")
    return _module_result(outcomes, host_error, notices)


def resume_agents(only: object, reconciler: Reconciler) -> dict[str, Any]:
    if parse_names(only) is None:
        return _module_result(*resume_all(reconciler), [])
    names, notices = select(only, resumable_names())
    return _module_result(resume(names, reconciler), None, notices)


def _module_result(outcomes: list[Outcome], host_error: str | None, notices: list[str]) -> dict[str, Any]:
    agents = {outcome["agent"]: {"halt": outcome["halt"]} for outcome in outcomes}
    result: dict[str, Any] = {"agents": agents, "host_halt": read_host_halt(), "notices": notices}
    errors = [f"{outcome['agent']}: {outcome['error']}" for outcome in outcomes if outcome["error"]]
    if host_error:
        errors.append(host_error)
    if errors:
        result.update(failed=True, msg="\n".join(errors))
    return result
