"""The emergency stop: a marker that every start looks for, and the end of everything that runs.

The marker comes first. A start looks for it once its process exists, so it either finds the marker or is killed.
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
from .manifest import TIME_FORMAT, Manifest, agent_names, host_lock, read_halt
from .platforms import mechanism
from .removal import known_names
from .resources import Builder
from .selection import select

Outcome = dict[str, Any]

LONGEST_REASON = 500


def stop(names: list[str], reason: str, reconciler: Reconciler) -> list[Outcome]:
    """Takes no lock and needs no manifest, so that neither a deploy nor damage can hold it up."""
    fresh, errors = [name for name in names if not read_halt(name)], {}
    changed = [name for name in names if name in fresh or mechanism().has_processes(name)]
    record = {"time": time.strftime(TIME_FORMAT, time.gmtime()), "by": _caller(), "reason": reason[:LONGEST_REASON]}
    if not reconciler.check_mode:
        for name in names:
            try:
                _mark(name)
            except OSError as error:
                errors[name] = f"Its processes were ended, but new starts are NOT refused: {error}"
        errors.update(mechanism().end_at_once(names))
        for name in fresh:
            # On a full disk the empty marker has to do.
            with contextlib.suppress(OSError):
                write_record(layout.halt_file(name), record)
            with contextlib.suppress(OSError):
                sync_folder(os.path.dirname(layout.halt_file(name)))
    reconciler.changes += [Change(f"agent {name}", {"state": "startable" if name in fresh else "running"}, {"state": "halted"}) for name in changed]
    return [{"agent": name, "changed": name in changed, "halt": read_halt(name) or record, "error": errors.get(name)} for name in names]


def _caller() -> str:
    with contextlib.suppress(KeyError, OSError):
        return os.environ.get("SUDO_USER") or getpass.getuser()
    return ""


def _mark(name: str) -> None:
    path = layout.halt_file(name)
    make_folders(os.path.dirname(path))
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    os.utime(path)


def _last_marked(name: str) -> int | None:
    with contextlib.suppress(FileNotFoundError):
        return os.lstat(layout.halt_file(name)).st_mtime_ns
    return None


def resumable_names() -> list[str]:
    """A removed agent's stop stays with its data."""
    return sorted({*agent_names(), *filter(read_halt, known_names())})


def resume(names: list[str], reconciler: Reconciler) -> list[Outcome]:
    marked = {name: when for name in names if (when := _last_marked(name))}
    errors: dict[str, str] = {}
    lifted, services = [], []
    with host_lock(needed=bool(marked) and not reconciler.check_mode):
        for name, when in marked.items():
            try:
                manifest = Manifest(name)
                if _last_marked(name) not in (when, None):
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


def _reopen(specs: list[dict[str, Any]]) -> None:
    """What a stop keeps shut names the marker in `unless`, except in the plans of release 0.1.0."""
    builder, reconciler = Builder(), Reconciler(check_mode=False)
    for spec in specs:
        if "unless" in spec or spec["kind"] == "listening":
            reconciler.ensure(builder.build(spec))


def stop_agents(only: object, reason: object, reconciler: Reconciler) -> dict[str, Any]:
    names, notices = select(only, agent_names())
    outcomes = stop(names, "" if reason is None else str(reason), reconciler)
    if names and program.predates(__name__) and not reconciler.check_mode:
        # The one refusal that such a launcher knows. A deploy brings a newer one, which finds the marker.
        for name in names:
            Manifest(name).withdraw()
        mechanism().end_at_once(names)
        notices.append("An earlier release deployed this host. Until its next deploy, it shows stopped agents as unproved.")
    return _module_result(outcomes, notices)


def resume_agents(only: object, reconciler: Reconciler) -> dict[str, Any]:
    names, notices = select(only, resumable_names())
    return _module_result(resume(names, reconciler), notices)


def _module_result(outcomes: list[Outcome], notices: list[str]) -> dict[str, Any]:
    result: dict[str, Any] = {"agents": {outcome["agent"]: {"halt": outcome["halt"]} for outcome in outcomes}, "notices": notices}
    if errors := [f"{outcome['agent']}: {outcome['error']}" for outcome in outcomes if outcome["error"]]:
        result.update(failed=True, msg="\n".join(errors))
    return result
